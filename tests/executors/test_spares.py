"""Processes that wait for a job: forked ahead of need, or shared between trusted tasks."""

import itertools
import os
import signal

import psutil
import pytest
from msgspec.structs import replace

from headwater.executors import spares, warm_parents
from headwater.executors.link import Link
from headwater.executors.protocol import Code
from headwater.model.jobs import TaskReport
from headwater.model.notices import Asked, Forked
from tests.support.executor import MOMENT, Driver, dag_file, is_alive

CODE = Code("work.py")
TICKETS = itertools.count(1000)
TOP = """
import atexit, datetime, logging, threading
from airflow.sdk import get_current_context
HEARD, SHORT = [], datetime.timedelta(seconds=0.1)
SAY = lambda context: print("called back in", context["ti"].state)
logging.getLogger().addHandler(type("Ear", (logging.Handler,), {"emit": HEARD.append})())
"""
TASKS = {
    "pid": "return os.getpid()",
    "called": "pass",
    "look": """
        context = get_current_context()
        print("looking from", context["run_id"])
        names = "LEFT", "AIRFLOW_CTX_TASK_ID", "AIRFLOW_CTX_LOGICAL_DATE"
        is_default = signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL
        return [os.getpid(), os.getcwd(), *map(os.getenv, names), is_default]
    """,
    "heard": "return [record.getMessage() for record in HEARD]",
    "inherited": """
        import psutil
        sockets = len(psutil.Process().net_connections("unix"))
        return [sockets, os.getenv("AIRFLOW_CTX_LOGICAL_DATE"), [r.msg for r in HEARD]]
    """,
    "meddle": """
        os.environ["LEFT"] = "over"
        os.chdir("/")
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        print("meddling, with no end of line", end="")
        sys.stdout = open(os.devnull, "w")
        return os.getpid()
    """,
    "secret": """
        password = Variable.get("password")
        print("printed", password)
        os.write(1, password.encode())
        return os.getpid()
    """,
    "fail": "raise ValueError('no')",
    "thread": "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
    "child": "subprocess.run(['true'])",
    "grow": "globals()['KEPT'] = b'x' * 300 * 2**20",
    "crash": "os.kill(os.getpid(), signal.SIGKILL)",
    "hang": "Variable.get(f'pids {os.getpid()}', None); time.sleep(600)",
    "late": "time.sleep(600)",
    "lock": "import fcntl; fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)",
    "buffer": "sys.stdout = open(1, 'w', closefd=False); print('held back')",
    "farewell": "atexit.register(lambda: open(__file__ + '.bye', 'w').close())",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    text = dag_file("work", TOP, **TASKS).replace(
        "task_id='late'", "task_id='late', execution_timeout=SHORT"
    )
    text = text.replace("task_id='called'", "task_id='called', on_success_callback=SAY")
    with Driver(tmp_path_factory.mktemp("project")) as driver:
        driver.write("work.py", text)
        driver.variables["password"] = "hunter2-hunter2"
        yield driver.start()


def spare(driver, shared=False):
    """A ticket, and the pid that it has at once."""
    ticket = next(TICKETS)
    driver.executor.warm(CODE.file)
    return ticket, driver.until(lambda: driver.executor.take_spare(ticket, CODE, shared)).pid


def share(driver, task_id, **run_fields):
    ticket, pid = spare(driver, shared=True)
    job = driver.job(ticket, "work", task_id, **run_fields)
    driver.executor.send(ticket, replace(job, shares_process=True, may_leave_early=True))
    return ticket, pid


def log_of(driver, ticket):
    return (driver.root / "home" / f"{ticket}.log").read_text()


def jobs_of(parent):
    return [child.pid for child in psutil.Process(parent).children() if is_alive(child.pid)]


@pytest.fixture(autouse=True)
def reports_are_committed(monkeypatch):
    reply_to = Driver._reply_to

    def commit(self, question):
        if not isinstance(question, TaskReport):
            return reply_to(self, question)
        return replace(self.job(1, "work", "pid").instance, state=question.outcome.value)

    monkeypatch.setattr(Driver, "_reply_to", commit)


def test_each_task_has_a_process_of_its_own_unless_it_shares(site):
    first, shared_pid = share(site, "pid")
    assert site.result_of(first) == shared_pid
    for _ in range(2):
        ticket, pid = spare(site)
        site.executor.send(ticket, site.job(ticket, "work", "pid"))
        assert site.result_of(ticket) == pid != shared_pid
        site.until(lambda pid=pid: not is_alive(pid))
    assert site.run("work.py", "work", "pid") != shared_pid


def test_a_shared_process_is_put_back_as_it_was_and_each_task_has_its_own_log(site):
    dated = site.job(0, "work", "pid").run.run_after
    meddler, pid = share(site, "meddle", logical_date=dated)
    site.result_of(meddler)
    looker, _ = share(site, "look")
    assert site.result_of(looker) == [pid, os.getcwd(), None, "look", None, True]
    assert "looking from manual" in log_of(site, looker)
    assert "meddl" not in log_of(site, looker)
    assert "look" not in log_of(site, meddler)


def test_a_shared_task_waits_for_its_commit_only_if_it_has_a_callback(site, monkeypatch):
    ticket, pid = share(site, "called")
    assert site.exit_of(ticket) == "left its task"
    assert "called back in success" in log_of(site, ticket)
    monkeypatch.setattr(Link, "reply", lambda *unsent: None)
    ticket, _ = share(site, "pid")
    assert (site.result_of(ticket), site.exit_of(ticket)) == (pid, "left its task")


def test_secrets_are_masked_in_each_log_of_a_shared_process(site):
    pids = set()
    for _ in range(2):
        ticket, _ = share(site, "secret")
        pids.add(site.result_of(ticket))
        assert "printed ***" in log_of(site, ticket)
        assert "hunter2" not in log_of(site, ticket)
    assert len(pids) == 1


@pytest.mark.parametrize("task_id", ["fail", "thread", "child", "grow", "crash", "late"])
def test_a_process_is_not_shared_again_after_a_task_that_may_have_spoiled_it(site, task_id):
    site.result_of(share(site, "pid")[0])
    ticket, pid = share(site, task_id)
    how = site.exit_of(ticket)
    assert how == ("was killed by SIGKILL" if task_id == "crash" else "exited with code 0")
    assert not is_alive(pid)
    if task_id == "late":
        assert "execution_timeout" in site.told(Asked, ticket)[-1].question.reason


def test_killing_a_task_ends_its_shared_process_even_if_it_has_just_finished(site):
    ticket, pid = share(site, "hang")
    site.signal_from(ticket)
    site.executor.kill(ticket, 5)
    site.exit_of(ticket)
    assert not is_alive(pid)
    ticket, pid = share(site, "called")
    site.until(lambda: site.told(Asked, ticket))
    site.executor.kill(ticket, 5)
    site.exit_of(ticket)
    assert not is_alive(pid)


def test_getting_ready_is_not_heard_by_the_files_own_log_handlers(site):
    site.run("work.py", "work", "pid")
    bench = site.executor._spares._benches[CODE]
    site.until(lambda: bench.fresh and bench.fresh[0] in bench.limber)
    assert site.run("work.py", "work", "heard") == []


def limber_spare(driver, log_path=None):
    driver.run("work.py", "work", "pid")
    bench, ticket = driver.executor._spares._benches[CODE], next(TICKETS)
    driver.until(lambda: bench.fresh and bench.fresh[0] in bench.limber)
    return ticket, driver.executor.take_spare(ticket, CODE, False, log_path).pid


def test_a_spare_makes_the_log_folder_before_its_job_comes_but_no_log(site, tmp_path):
    folder = tmp_path / "run" / "task"
    ticket, pid = limber_spare(site, str(folder / "attempt=1.log"))
    site.until(folder.exists)
    site.executor.send(ticket, site.job(ticket, "work", "pid"))
    assert site.result_of(ticket) == pid
    assert not list(folder.iterdir())


def test_a_process_that_holds_nothing_is_ended_in_a_lull(site):
    ticket, pid = limber_spare(site)
    site.executor.send(ticket, site.job(ticket, "work", "pid"))
    assert site.exit_of(ticket) == "exited with code 0"
    assert [process.pid for process in site.executor._spares._spent] == [pid]
    site.until(lambda: not is_alive(pid) and not site.executor._spares._spent)


def test_a_log_is_whole_when_its_end_is_told_though_the_process_stays(site, monkeypatch):
    """A worker sends the rest of it then, and removes the file."""
    ticket, _ = limber_spare(site)
    monkeypatch.setattr(spares, "_LULL_SECONDS", 1)
    site.executor.send(ticket, site.job(ticket, "work", "buffer"))
    site.exit_of(ticket)
    assert "held back" in log_of(site, ticket)


@pytest.mark.parametrize("task_id", ["lock", "thread", "child", "grow", "fail"])
def test_a_process_that_may_hold_something_is_gone_when_its_end_is_told(site, task_id):
    ticket, pid = limber_spare(site)
    site.executor.send(ticket, site.job(ticket, "work", task_id))
    site.exit_of(ticket)
    assert not psutil.pid_exists(pid)


def test_a_busy_files_tasks_get_only_their_own_sockets_and_nothing_of_its_rehearsal(site):
    tickets = [next(TICKETS) for _ in range(20)]
    for ticket in tickets:
        site.executor.fork(ticket, CODE)
    site.until(lambda: all(site.told(Forked, ticket) for ticket in tickets))
    for ticket in tickets:
        site.executor.send(ticket, site.job(ticket, "work", "inherited"))
    assert [site.result_of(ticket) for ticket in tickets] == [[1, None, []]] * 20


def test_a_spare_that_dies_costs_no_task_anything(site):
    site.run("work.py", "work", "pid")
    bench = site.executor._spares._benches[CODE]
    dead = site.until(lambda: bench.fresh and bench.fresh[0].pid)
    os.kill(dead, signal.SIGKILL)
    site.until(lambda: not psutil.pid_exists(dead))
    site.listen(0)
    assert site.run("work.py", "work", "pid") != dead


def test_spares_end_when_unused_and_a_shared_one_runs_its_exit_handlers(site, monkeypatch):
    ticket, pid = share(site, "farewell")
    site.result_of(ticket)
    parent = psutil.Process(pid).ppid()
    monkeypatch.setattr(spares, "_LINGER_SECONDS", 0)
    site.until(lambda: not jobs_of(parent))
    assert (site.root / "dags" / "work.py.bye").exists()


def test_expected_tasks_get_spares_of_the_file_as_it_is_however_long_the_wait(driver, monkeypatch):
    monkeypatch.setattr(spares, "_REVIEW_SECONDS", 0.05)
    driver.write("first.py", dag_file("first", hang=TASKS["hang"]))
    driver.write("work.py", dag_file("work", "EDITION = 1", edition="return EDITION"))
    producer = driver.start().begin("first.py", "first", "hang").ticket
    driver.executor.expect(producer, {CODE: 3})
    benches = driver.executor._spares._benches

    def ready():
        fresh = benches[CODE].fresh if CODE in benches else []
        return len(fresh) == 3 and all(each.pid for each in fresh) and benches[CODE].parent

    old = driver.until(ready)
    old.imported_at -= warm_parents.MAX_AGE_SECONDS * 0.9
    driver.until(lambda: ready() and ready() is not old)
    driver.write("work.py", dag_file("work", "EDITION = 22", edition="return EDITION"))
    assert driver.executor.take_spare(next(TICKETS), CODE, False) is None
    assert driver.run("work.py", "work", "edition") == 22


def test_code_that_a_file_patches_into_operators_sees_only_real_tasks(driver):
    top = """
        from airflow.sdk import BaseOperator
        SEEN = []
        BaseOperator.pre_execute = lambda self, context: SEEN.append(self.task_id)
    """
    driver.write("work.py", dag_file("work", top, seen="return SEEN"))
    driver.start().run("work.py", "work", "seen")
    bench = driver.executor._spares._benches[CODE]
    driver.until(lambda: bench.limber)
    assert driver.run("work.py", "work", "seen") == ["seen"]


def test_a_shared_process_never_gives_a_task_what_was_rendered_for_another(driver):
    top = """
        from airflow.providers.standard.operators.python import PythonOperator
        class Query:
            template_fields = ("sql",)
            sql = "SELECT {{ ds }}"
        with DAG("work"):
            PythonOperator(task_id="nested", python_callable=lambda q: q.sql, op_args=[Query()])
    """
    driver.write("work.py", dag_file("other", top))
    driver.start()
    for day in (1, 2):
        ticket, _ = share(driver, "nested", logical_date=MOMENT.replace(day=day))
        assert driver.result_of(ticket) == f"SELECT 2024-03-0{day}"
