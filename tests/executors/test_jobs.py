import os
import signal
import socket
import time

import psutil
import pytest

from headwater.model.assets import TriggerCall
from headwater.model.errors import NotFoundError
from headwater.model.jobs import StartTrigger, TaskReport, TriggerFired
from headwater.model.notices import Asked, Exited, Forked, Loaded, NotForked
from tests.support.executor import Driver, dag_file, is_alive

TOP = """
    import random, numpy.random
    from headwater.sdk import channel
    from headwater.model.queries import GetVariable
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    def ask(key): return channel.ask(GetVariable(key))
    def own_socket(): return channel.connected()._socket
"""
TASKS = {
    "facts": """
        return {
            "leads_session": os.getsid(0) == os.getpid(),
            "stdin": sys.stdin.read(),
            "usr1_default": signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL,
            "blocked": len(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
            "child_status": subprocess.run(["sh", "-c", "exit 3"]).returncode,
        }
    """,
    "draws": "return [os.getppid(), random.random(), float(numpy.random.random())]",
    "multiplies": "return float((numpy.ones((400, 400)) @ numpy.ones((400, 400)))[0, 0])",
    "leaves_children": """
        same = subprocess.Popen(["sleep", "600"])
        apart = subprocess.Popen(["sleep", "600"], process_group=0)
        return [same.pid, apart.pid]
    """,
    "resists": """
        signal.signal(signal.SIGTERM, lambda *_: ask("terminated"))
        ask(f"pids {subprocess.Popen(['sleep', '600'], process_group=0).pid}")
        time.sleep(600)
    """,
    "dies_at_once": """
        from headwater.model.framing import Request, frame
        from headwater.model.jobs import TaskReport
        own_socket().setblocking(True)
        own_socket().sendall(frame(Request(99, TaskReport("success", reason="x" * 3_000_000))))
        os.kill(os.getpid(), signal.SIGKILL)
    """,
    "babbles": "own_socket().send(b'\\0\\0\\1\\0 not a message'); time.sleep(600)",
    "asks_in_threads": """
        from concurrent.futures import ThreadPoolExecutor
        return list(ThreadPoolExecutor(8).map(ask, map(str, range(200))))
    """,
    "asks_in_forks": """
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(3) as pool:
            return [*pool.map(ask, map(str, range(199)), chunksize=1), ask("199")]
    """,
    "is_refused": """
        try:
            ask("refused")
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    """,
    "measures_conf": """
        from airflow.sdk import get_current_context
        return len(get_current_context()["dag_run"].conf["text"])
    """,
}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with Driver(tmp_path_factory.mktemp("project")) as driver:
        driver.write("jobs.py", dag_file("jobs", TOP, **TASKS))
        driver.variables |= {str(number): f"v{number}" for number in range(200)}
        driver.variables["refused"] = NotFoundError("It is not there.")
        yield driver.start()


def test_a_job_starts_clean_in_a_session_of_its_own(jobs):
    assert jobs.run("jobs.py", "jobs", "facts") == {
        "leads_session": True,
        "stdin": "",
        "usr1_default": True,
        "blocked": 0,
        "child_status": 3,
    }


def test_forks_of_one_parent_draw_different_numbers(jobs):
    first, second = (jobs.run("jobs.py", "jobs", "draws") for _ in range(2))
    assert [a == b for a, b in zip(first, second, strict=True)] == [True, False, False]


def test_what_a_task_leaves_running_ends_with_it(jobs):
    pids = jobs.run("jobs.py", "jobs", "leaves_children")
    assert jobs.until(lambda: not any(map(is_alive, pids)))


def test_kill_asks_first_and_then_ends_the_whole_session(jobs):
    ticket = jobs.begin("jobs.py", "jobs", "resists").ticket
    [child] = jobs.signal_from(ticket)
    jobs.executor.kill(ticket, 2.0)
    assert jobs.exit_of(ticket) == "was killed by SIGKILL"
    assert jobs.told(Asked, ticket)[-1].question.key == "terminated"
    jobs.until(lambda: not is_alive(child))


def test_a_process_without_a_job_runs_nothing(jobs):
    ticket = jobs.fork("jobs.py").ticket
    jobs.executor.kill(ticket, 30)
    assert jobs.exit_of(ticket) == "was killed by SIGTERM"
    assert jobs.told(Asked, ticket) == []


@pytest.mark.parametrize("source", [None, dag_file("not_imported_yet")], ids=["warm", "cold"])
def test_a_fork_can_be_called_off(jobs, source):
    ticket = jobs.request("jobs.py", source)
    jobs.executor.kill(ticket, 30)
    jobs.run("jobs.py", "jobs", "draws")
    [notice] = jobs.told(Forked | NotForked | Exited, ticket)
    assert isinstance(notice, NotForked) and not notice.file_broken


def test_a_result_sent_just_before_death_comes_before_the_exit(jobs):
    ticket = jobs.begin("jobs.py", "jobs", "dies_at_once").ticket
    jobs.exit_of(ticket)
    *_, asked, exited = jobs.told(Asked | Exited, ticket)
    assert isinstance(asked.question, TaskReport) and len(asked.question.reason) == 3_000_000
    assert exited.how == "was killed by SIGKILL"


def test_garbage_ends_only_the_process_that_wrote_it(jobs):
    bystander = jobs.fork("jobs.py").ticket
    assert "other than a message" in jobs.exit_of(jobs.begin("jobs.py", "jobs", "babbles").ticket)
    jobs.executor.send(bystander, jobs.job(bystander, "jobs", "multiplies"))
    assert jobs.result_of(bystander) == 400


@pytest.mark.parametrize("task_id", ["asks_in_threads", "asks_in_forks"])
def test_concurrent_askers_each_get_their_own_answer(jobs, task_id):
    assert jobs.run("jobs.py", "jobs", task_id) == [f"v{number}" for number in range(200)]


def test_an_error_given_as_an_answer_is_raised_in_the_asker(jobs):
    assert jobs.run("jobs.py", "jobs", "is_refused") == "NotFoundError: It is not there."


def test_a_stopped_process_blocks_nothing(jobs):
    stopped = jobs.fork("jobs.py")
    os.kill(stopped.process.pid, signal.SIGSTOP)
    job = jobs.job(stopped.ticket, "jobs", "measures_conf", conf={"text": "x" * 5_000_000})
    jobs.executor.send(stopped.ticket, job)
    assert jobs.run("jobs.py", "jobs", "multiplies") == 400
    os.kill(stopped.process.pid, signal.SIGCONT)
    assert jobs.result_of(stopped.ticket) == 5_000_000


def test_a_burst_of_forks_is_served_in_full(jobs):
    tickets = [jobs.request("jobs.py") for _ in range(40)]
    answers = [jobs.answer(ticket) for ticket in tickets]
    assert len({psutil.Process(answer.process.pid).ppid() for answer in answers}) == 1
    for ticket in tickets:
        jobs.executor.kill(ticket, 0)
    assert {jobs.exit_of(ticket) for ticket in tickets} == {"was killed by SIGKILL"}


def test_an_earlier_text_runs_in_a_parent_of_its_own_and_is_not_told(jobs):
    old = dag_file("jobs", old="import inspect; return inspect.stack()[0].code_context[0].strip()")
    assert jobs.run("jobs.py", "jobs", "old", source=old).startswith("import inspect")
    assert len(jobs.told(Loaded)) == 1


def test_the_trigger_process_finds_a_trigger_in_a_dag_file(driver):
    top = """
        from airflow.triggers.base import BaseTrigger, TriggerEvent
        class Echo(BaseTrigger):
            def serialize(self): return f"{__name__}.Echo", {}
            async def run(self): yield TriggerEvent(Variable.get("word"))
    """
    driver.write("sub/a.py", dag_file("a", top, classpath="return Echo().serialize()[0]"))
    driver.variables["word"] = "hello"
    call = TriggerCall(driver.start().run("sub/a.py", "a", "classpath"), "{}")
    driver.executor.fork_triggerer(99)
    assert isinstance(driver.answer(99), Forked)
    driver.executor.send(99, StartTrigger("key", call, str(driver.root / "trigger.log")))

    def fired():
        asked = [each.question for each in driver.told(Asked, 99)]
        return [each for each in asked if isinstance(each, TriggerFired)]

    assert driver.until(fired) == [TriggerFired("key", '"hello"')]


def test_wait_returns_when_another_descriptor_is_readable(jobs):
    near, far = socket.socketpair()
    with near, far:
        far.send(b".")
        began = time.monotonic()
        jobs.executor.wait(60, also=[near.fileno()])
        assert time.monotonic() - began < 30
