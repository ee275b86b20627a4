import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from headwater.executors import orphans
from headwater.model.notices import NotForked, ProcessId
from tests.support.executor import dag_file, eventually, is_alive

BUSY = """
    grouped = subprocess.Popen(["sleep", "600"], process_group=0)
    Variable.get(f"pids {os.getpid()} {grouped.pid}", None)
    time.sleep(600)
"""
DETACHES = """
    subprocess.run(f"sleep 600 & echo $! > {__file__}.pid", shell=True, start_new_session=True)
    Variable.get("pids " + open(__file__ + ".pid").read().strip(), None)
    time.sleep(600)
"""
FILE = dag_file("a", busy=BUSY, detaches=DETACHES, quick="return 1")
SCHEDULER = """
import json, pathlib, sys
from tests.support.executor import Driver
driver = Driver(pathlib.Path(sys.argv[1])).start(settle=False)
pids = [
    pid
    for task_id in ("busy", "detaches")
    for pid in driver.signal_from(driver.begin("a.py", "a", task_id).ticket)
]
print(json.dumps(pids), flush=True)
driver.until(lambda: False)
"""


def busy_task(driver):
    driver.write("a.py", FILE)
    forked = driver.start().begin("a.py", "a", "busy")
    return forked, driver.signal_from(forked.ticket)


def test_the_whole_tree_ends_when_the_scheduler_is_killed(driver):
    driver.write("a.py", FILE)
    driver.write("endless.py", dag_file("never", "time.sleep(600)"))
    command = [sys.executable, "-c", SCHEDULER, str(driver.root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as owner:
        try:
            pids = json.loads(owner.stdout.readline())
            pids += [each.pid for each in psutil.Process(owner.pid).children(recursive=True)]
        finally:
            owner.kill()
    assert len(set(pids)) >= 7
    eventually(lambda: not any(map(is_alive, pids)))


def test_close_returns_once_every_process_is_gone(driver):
    forked, pids = busy_task(driver)
    pids += [each.pid for each in psutil.Process(forked.process.pid).parents()[:2]]
    driver.executor.close()
    assert [pid for pid in pids if is_alive(pid)] == []


@pytest.mark.parametrize(("generation", "name"), [(0, "warm parent"), (1, "zygote")])
def test_when_an_ancestor_dies_its_tasks_are_ended_and_it_is_replaced(driver, generation, name):
    forked, pids = busy_task(driver)
    ancestors = psutil.Process(forked.process.pid).parents()
    ancestors[generation].kill()
    assert f"its {name} was killed by SIGKILL" in driver.exit_of(forked.ticket)
    driver.until(lambda: not any(map(is_alive, [*pids, ancestors[0].pid])))
    assert driver.run("a.py", "a", "quick") == 1


def test_a_stopped_parent_cannot_hide_an_exit_and_its_death_is_a_passing_cause(driver):
    forked, pids = busy_task(driver)
    parent = psutil.Process(forked.process.pid).parent()
    parent.suspend()
    unanswered = driver.request("a.py")
    driver.executor.kill(forked.ticket, 0)
    assert driver.exit_of(forked.ticket) == "was killed by SIGKILL"
    driver.until(lambda: not any(map(is_alive, pids)))
    parent.kill()
    answer = driver.answer(unanswered)
    assert isinstance(answer, NotForked) and not answer.file_broken


def test_an_import_cut_short_by_the_zygotes_death_is_not_the_files_fault(driver):
    first_time_only = """
        if not os.path.exists(__file__ + ".seen"):
            open(__file__ + ".seen", "w").close()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
    """
    driver.write("a.py", dag_file("a", first_time_only))
    assert driver.start().dag_ids("a.py") == ["a"]


@contextlib.contextmanager
def session(airflow_home):
    """A session's leader and the pid of a member in another process group."""
    script = (
        "import subprocess as s, sys\n"
        "print(s.Popen(['sleep', '600'], process_group=0).pid, flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-S", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"PATH": os.environ["PATH"], "AIRFLOW_HOME": airflow_home},
        start_new_session=True,
    ) as leader:
        member = psutil.Process(int(leader.stdout.readline()))
        try:
            yield leader, member
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


def survives(process):
    """A process that has been sent SIGKILL can no longer be stopped."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process.suspend()
        eventually(lambda: process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
        return process.status() == psutil.STATUS_STOPPED
    return False


def test_an_orphan_is_ended_with_its_session():
    with session("/project") as (leader, member):
        orphans.kill_orphan(ProcessId(leader.pid, time.time()), "/project")
        assert leader.wait() == -signal.SIGKILL
        assert not survives(member)


def test_a_later_process_with_the_same_number_is_left_alone():
    with session("/project") as (leader, member):
        started = time.time()
        orphans.kill_orphan(ProcessId(leader.pid, started - 60), "/project")
        assert survives(member)
        assert leader.poll() is None


@pytest.mark.parametrize(("home", "spared"), [("/project", False), ("/another", True)])
def test_a_session_without_its_leader_is_ended_only_if_it_came_from_a_task(home, spared):
    with session(home) as (leader, member):
        process = ProcessId(leader.pid, time.time())
        leader.kill()
        leader.wait()
        orphans.kill_orphan(process, "/project")
        assert survives(member) == spared
