"""The line of 20 DAGs through Celery: Redis and one worker, on the same machine."""

import contextlib
import subprocess
from collections.abc import Iterator

from bench.figures import Figure, Target, timing
from bench.on_headwater import HEADWATER, STOP_SECONDS, HeadwaterProject
from bench.project import WorkloadError
from bench.trial import HEADWATERS, Trial
from bench.workloads import line
from tests.support.redis import PROGRAM, Redis

SYSTEMS = HEADWATERS


def measure(trial: Trial) -> Iterator[Figure]:
    if PROGRAM is None:
        raise WorkloadError("This needs redis-server.")
    project, length = trial.project(), trial.size(line.LENGTH, least=3)
    line.write_line(project, length)
    with contextlib.ExitStack() as stack:
        redis = Redis()
        stack.callback(redis.stop)
        project.env["HEADWATER_BROKER_URL"] = redis.new_url()
        stack.enter_context(project.running())
        stack.enter_context(_worker(project))
        project.wait_for(lambda: project.query("SELECT id FROM worker"), "the worker")
        project.wait_until_quiet()
        laps = [line.lap(project, length) for _ in range(trial.rounds(line.LAPS))]
    yield timing(line.HAND_OFF, [gap for each in laps for gap in each], Target(60))
    if len(laps) > 1:
        yield timing("of those, the first lap, for which the worker imports each file", laps[0])


@contextlib.contextmanager
def _worker(project: HeadwaterProject) -> Iterator[None]:
    env = {name: value for name, value in project.env.items() if name != "HEADWATER_DB"}
    flags = ["--server-url", f"http://127.0.0.1:{project.port}", "--home", project.home / "own"]
    process = subprocess.Popen(
        [*HEADWATER, "worker", project.dags, *flags], env=env, stdout=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.kill()
        process.wait()
