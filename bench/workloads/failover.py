"""Fail-over: from a signal to the leader until a standby holds the lease, and starts a task."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.on_headwater import HEADWATER, STOP_SECONDS, HeadwaterProject
from bench.project import WorkloadError
from bench.trial import POSTGRESQL, Trial
from headwater.app.stores import open_store
from headwater.model.queries import TriggerRun
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.trigger import trigger_run

SYSTEMS = (POSTGRESQL,)
ROUNDS = 7
DAG = """
with dag("probe"):
    stamping("probe")
"""
FAULTS = {"kill -9": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "a clean stop": signal.SIGTERM}
NOTE = "the standby cannot see the leader's process, as on another machine"


class Pair(HeadwaterProject):
    """Schedulers with homes of their own."""

    def __init__(self, made: HeadwaterProject) -> None:
        vars(self).update(vars(made))
        self.schedulers: dict[int, subprocess.Popen] = {}
        self.env["HEADWATER_SECRET_KEY"] = "shared by the schedulers"

    def start_one(self) -> None:
        home = self.root / f"home-{time.monotonic_ns()}"
        with self.log.open("ab") as log:
            command = [*HEADWATER, "scheduler", self.dags, "--unpause", "--home", home]
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        self.schedulers[process.pid] = process
        loaded = f"SELECT 1 FROM scheduler WHERE pid = {process.pid} AND loaded"
        self.wait_for(lambda: "leads" in self.log.read_text() and self.query(loaded), "a scheduler")

    def leader(self) -> int | None:
        return next((pid for (pid,) in self.query("SELECT pid FROM lease")), None)

    def end(self, pid: int) -> None:
        process = self.schedulers.pop(pid)
        process.send_signal(signal.SIGCONT)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.kill()
        process.wait()

    def trigger(self, dag_id: str) -> None:
        """In this process, as a command's start would take much of the time that is measured."""
        settings = Settings(str(self.home), self.db_url, RunnerSettings("", ""))
        with contextlib.closing(open_store(settings)) as database, database.write() as tx:
            trigger_run(tx, TriggerRun(dag_id), datetime.now(UTC))

    def check_health(self) -> None:
        if "Traceback" in (output := self.log.read_text()) or "Error:" in output:
            raise WorkloadError(f"Headwater said:\n{output[-3000:]}")


def measure(trial: Trial) -> Iterator[Figure]:
    pair = Pair(trial.project())
    pair.write("probe.py", PRELUDE + DAG)
    try:
        pair.start_one()
        for name, number in FAULTS.items():
            rounds = [_fail_over(pair, number) for _ in range(trial.rounds(ROUNDS))]
            leads, works = zip(*rounds, strict=True)
            yield timing(f"new leader after {name}", leads, Target(5, "p99"), unit="s", note=NOTE)
            yield timing(f"first task after {name}", works, Target(5, "p99"), unit="s")
    finally:
        for pid in list(pair.schedulers):
            pair.end(pid)


def _fail_over(pair: Pair, number: int) -> tuple[float, float]:
    """The old leader is reaped only afterwards: until then its process seems to be there."""
    pair.start_one()
    old = pair.leader()
    began = time.time()
    pair.schedulers[old].send_signal(number)
    pair.wait_for(lambda: pair.leader() not in (old, None), "a new leader")
    leads = time.time() - began
    pair.trigger("probe")
    pair.wait_for(lambda: pair.count_stamps() > 0, "a task")
    works = pair.take_spans()[0].began - began
    pair.wait_for(lambda: pair.count_tasks("running") == 0, "the task's end")
    pair.end(old)
    return leads, works
