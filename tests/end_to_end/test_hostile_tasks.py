"""Tasks that misbehave, side by side with honest ones and again on a worker."""

from contextlib import ExitStack

import pytest

from tests.support.executor import is_alive
from tests.support.project import PASSWORD, Project
from tests.support.redis import PROGRAM, Redis
from tests.support.workers import Worker

DAG = """
import ctypes, mmap, os, signal, subprocess, time
from datetime import datetime, timedelta
from pathlib import Path
from headwater import DAG, task

MB = 1024 * 1024


def note(name, pid):
    with Path(os.environ["OUT"], name).open("a") as pids:
        print(pid, file=pids)


def fork(name, work=lambda: None):
    if (pid := os.fork()) == 0:
        held = work()
        time.sleep(120)
        os._exit(0)
    note(name, pid)


with DAG("hostile", schedule="@once", start_date=datetime(2024, 1, 1)):

    @task
    def floods():
        subprocess.run("head -c 5000000 /dev/zero | tr '\\\\0' x; sleep 120", shell=True)

    @task
    def eats():
        for _ in range(3):
            fork("eats", lambda: (os.setsid(), b"x" * 70 * MB))
        time.sleep(120)

    @task
    def forks():
        for _ in range(9):
            fork("forks")
        time.sleep(120)

    @task
    def daemonises():
        daemon = "env -i setsid sleep 120 > /dev/null & echo $!"
        note("daemonises", int(subprocess.check_output(daemon, shell=True, start_new_session=True)))

    @task(execution_timeout=timedelta(milliseconds=100))
    def ignores():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGALRM])
        note("ignores", os.getpid())
        time.sleep(120)

    @task
    def segfaults():
        ctypes.string_at(0)

    @task
    def shares():
        reserved, table = mmap.mmap(-1, 1024 * MB), b"x" * 70 * MB
        for _ in range(4):
            fork("shares")
        while Path("/proc/self/oom_score_adj").read_text() != "1000\\n":
            time.sleep(0.05)
        time.sleep(0.6)

    for each in (floods, eats, forks, daemonises, ignores, segfaults, shares):
        each()
"""
CAUSES = {
    "floods": "writing more than 1 MB of log (max_task_log_mb)",
    "eats": "using more than 200 MB of memory (max_task_memory_mb)",
    "forks": "having more than 8 processes (max_task_processes)",
    "ignores": "did not stop, so it was killed",
    "segfaults": "was killed by SIGSEGV",
}


@pytest.fixture(scope="module", params=["locally", "on a worker"])
def played(request, tmp_path_factory):
    with ExitStack() as stack:
        project = Project(tmp_path_factory.mktemp("hostile"))
        project.write("hostile.py", DAG)
        limits = "max_task_log_mb = 1\nmax_task_memory_mb = 200\nmax_task_processes = 8\n"
        project.write("headwater.toml", limits)
        if is_remote := request.param == "on a worker":
            if PROGRAM is None:
                pytest.skip("Redis is not installed: redis-server was not found")
            stack.callback((redis := Redis()).stop)
            project.env["HEADWATER_BROKER_URL"] = redis.new_url()
        stack.callback(project.close)
        server = project.up()
        if is_remote:
            stack.callback(Worker(project, "only", [server.url]).stop)
        project.wait_for_runs("hostile", "failed")
        yield project, server


def test_each_fails_alone_with_its_cause_in_the_log_the_page_and_why(played):
    project, server = played
    states = dict(project.sql("SELECT task_id, state FROM task_instance"))
    honest = dict.fromkeys(("daemonises", "shares"), "success")
    assert states == dict.fromkeys(CAUSES, "failed") | honest
    [(run_id,)] = project.sql("SELECT run_id FROM dag_run")
    token = server.http.post("/auth/token", json={"username": "admin", "password": PASSWORD})
    headers = {"Authorization": f"Bearer {token.json()['access_token']}"}

    def log_says(task_id, words):
        path = f"/api/v1/dags/hostile/dagRuns/{run_id}/taskInstances/{task_id}/logs/1"
        path += "?full_content=true"
        project.wait_for(lambda: words in server.http.get(path, headers=headers).text, words)

    for task_id, cause in CAUSES.items():
        path = f"/dags/hostile/runs/{run_id}/tasks/{task_id}"
        for shown in (path, f"/api/headwater{path}/why"):
            assert cause in server.http.get(shown, headers=headers).text, shown
        log_says(task_id, cause)
    log_says("segfaults", "in segfaults")
    assert all(
        log.stat().st_size < 1024 * 1024 + 300 for log in project.root.glob("home*/**/*.log")
    )


def test_no_process_outlives_its_attempt(played):
    project, _ = played
    pids = {file.name: list(map(int, file.read_text().split())) for file in project.out.iterdir()}
    assert set(pids) == {"eats", "forks", "daemonises", "ignores", "shares"}
    project.wait_for(lambda: not any(is_alive(pid) for each in pids.values() for pid in each))
