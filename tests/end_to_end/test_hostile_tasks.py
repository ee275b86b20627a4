"""Tasks that misbehave, side by side with honest ones under one `up`."""

import pytest

from tests.support.executor import is_alive
from tests.support.project import PASSWORD, Project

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


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hostile"))
    project.write("hostile.py", DAG)
    limits = "max_task_log_mb = 1\nmax_task_memory_mb = 200\nmax_task_processes = 8\n"
    project.write("headwater.toml", limits)
    try:
        server = project.up()
        project.wait_for_runs("hostile", "failed")
        yield project, server
    finally:
        project.close()


def test_each_fails_alone_with_its_cause_in_the_log_the_page_and_why(played):
    project, server = played
    states = dict(project.sql("SELECT task_id, state FROM task_instance"))
    assert states == dict.fromkeys(CAUSES, "failed") | {
        "daemonises": "success",
        "shares": "success",
    }
    [(run_id,)] = project.sql("SELECT run_id FROM dag_run")
    token = server.http.post("/auth/token", json={"username": "admin", "password": PASSWORD})
    headers = {"Authorization": f"Bearer {token.json()['access_token']}"}
    for task_id, cause in CAUSES.items():
        path = f"/dags/hostile/runs/{run_id}/tasks/{task_id}"
        for shown in (path, f"/api/headwater{path}/why"):
            assert cause in server.http.get(shown, headers=headers).text, shown
        assert cause in log_of(project, task_id).splitlines()[-1]
    assert "in segfaults" in log_of(project, "segfaults")
    assert len(log_of(project, "floods")) < 1024 * 1024 + 300


def test_no_process_outlives_its_attempt(played):
    project, _ = played
    pids = {file.name: list(map(int, file.read_text().split())) for file in project.out.iterdir()}
    assert set(pids) == {"eats", "forks", "daemonises", "ignores", "shares"}
    project.wait_for(lambda: not any(is_alive(pid) for each in pids.values() for pid in each))


def log_of(project, task_id):
    [log] = project.home.glob(f"logs/*/*/task_id={task_id}/*.log")
    return log.read_text()
