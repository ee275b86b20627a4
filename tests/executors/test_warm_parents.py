import os
import py_compile

import psutil
import pytest

from headwater.executors import warm_parents
from headwater.executors.protocol import Code
from headwater.model.notices import Asked, Forked, Loaded
from tests.support.executor import Driver, dag_file, is_alive

WHO = "return [IMPORTER, os.getpid()]"
NATIVE_THREAD = """
import ctypes
libc = ctypes.CDLL(None)
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
"""
LEFTOVERS = {
    "thread": "import threading\nthreading.Thread(target=time.sleep, args=[600]).start()",
    "socket": "import socket\nends = socket.socketpair()",
    "file": "stream = open(__file__)",
    "native": NATIVE_THREAD,
}
HARMLESS = {
    "blas": "import numpy\nnumpy.ones((600, 600)) @ numpy.ones((600, 600))",
    "log": "import logging\nhandler = logging.FileHandler(__file__ + '.log')",
}


def who(dag_id, top="", **tasks):
    return dag_file(dag_id, top + "\nIMPORTER = os.getpid()", who=WHO, **tasks)


def importer(driver, name):
    return driver.run(f"{name}.py", name, "who")[0]


@pytest.fixture(scope="module")
def leftovers(tmp_path_factory):
    product = "return float((numpy.ones((600, 600)) @ numpy.ones((600, 600))).sum())"
    with Driver(tmp_path_factory.mktemp("project")) as driver, pytest.MonkeyPatch.context() as env:
        env.setenv("OPENBLAS_NUM_THREADS", "4")
        for name, top in (LEFTOVERS | HARMLESS).items():
            driver.write(f"{name}.py", who(name, top, product=product))
        yield driver.start()


@pytest.mark.parametrize("name", LEFTOVERS)
def test_an_import_that_a_fork_cannot_share_is_repeated_for_each_task(leftovers, name):
    file = f"{name}.py"
    tickets = [leftovers.request(file) for _ in range(3)]
    for ticket in tickets:
        leftovers.answer(ticket)
        leftovers.executor.send(ticket, leftovers.job(ticket, name, "who"))
    results = [leftovers.result_of(ticket) for ticket in tickets]

    assert [importer == pid for importer, pid in results] == [True] * 3
    [finding] = leftovers.loads[file].findings
    assert finding.code == "import-repeated" and name in finding.message


@pytest.mark.parametrize("name", HARMLESS)
def test_openblas_and_log_files_leave_a_file_warm(leftovers, name):
    assert leftovers.loads[f"{name}.py"].fork_safe
    assert importer(leftovers, name) == importer(leftovers, name)


def test_openblas_works_in_every_fork(leftovers):
    assert [leftovers.run("blas.py", "blas", "product") for _ in range(3)] == [600**3] * 3


def test_the_least_recently_used_parent_makes_room(driver):
    for name in "abc":
        driver.write(f"{name}.py", who(name))
    driver.start(max_warm_parents=2)
    a, b = importer(driver, "a"), importer(driver, "b")
    assert importer(driver, "a") == a
    importer(driver, "c")
    driver.until(lambda: not is_alive(b))
    assert importer(driver, "a") == a
    assert importer(driver, "b") != b


def test_an_expected_file_takes_the_place_of_one_that_was_used_a_while_ago(driver):
    for name in "ab":
        driver.write(f"{name}.py", who(name))
    driver.start(max_warm_parents=1)
    importer(driver, "a")
    parents = driver.executor._parents
    parents.current(Code("a.py")).used_at += 600
    driver.executor.warm("b.py")
    assert not driver.executor._imports.has(Code("b.py"))
    parents.current(Code("a.py")).used_at -= 605
    driver.executor.warm("b.py")
    driver.until(lambda: parents.current(Code("b.py")))
    assert parents.current(Code("a.py")) is None


def test_a_parent_past_the_memory_limit_is_not_kept_but_still_serves(driver):
    driver.write("big.py", who("big", "ballast = b'x' * 150_000_000"))
    driver.write("small.py", who("small"))
    driver.start(max_warm_memory_mb=140)
    big = importer(driver, "big")
    driver.until(lambda: not is_alive(big))
    assert importer(driver, "small") == importer(driver, "small")


def test_an_old_parent_is_replaced_on_use_and_lingers_until_its_job_ends(driver, monkeypatch):
    flag = driver.root / "flag"
    driver.write("a.py", who("a", f"if os.path.exists({str(flag)!r}): extra = DAG('extra')"))
    held = driver.start().fork("a.py")
    old = psutil.Process(held.process.pid).ppid()
    flag.touch()
    assert importer(driver, "a") == old

    monkeypatch.setattr(warm_parents, "MAX_AGE_SECONDS", 0)
    driver.notices.clear()
    assert importer(driver, "a") != old
    assert [type(each) for each in driver.told(Loaded | Forked)] == [Loaded, Forked]
    assert "extra" in driver.dag_ids("a.py")

    driver.executor.send(held.ticket, driver.job(held.ticket, "a", "who"))
    assert driver.result_of(held.ticket)[0] == old
    driver.until(lambda: not is_alive(old))


def test_an_edit_is_seen_on_use_even_with_the_same_size_and_time(driver):
    helper = driver.write("value.py", "VALUE = 1")
    driver.write("a.py", dag_file("a", "import value", read="return value.VALUE"))
    py_compile.compile(str(helper))
    assert driver.start().run("a.py", "a", "read") == 1
    before = helper.stat()
    helper.write_text("VALUE = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert driver.run("a.py", "a", "read") == 2


def test_warm_imports_ahead_of_need(driver):
    driver.write("a.py", who("a", "import threading\nthreading.Timer(600, id).start()"))
    driver.start()
    driver.notices.clear()
    driver.executor.warm("a.py")
    driver.until(lambda: driver.notices)
    driver.until(lambda: not driver.executor._imports.running)
    ticket = driver.request("a.py")
    assert [(type(each), each.ticket) for each in driver.executor.wait(0)] == [(Forked, ticket)]


def test_with_spawn_each_task_has_a_new_interpreter(driver):
    role = "import psutil; return psutil.Process().cmdline()[-2]"
    driver.write("a.py", who("a", role=role))
    driver.write("crash.py", dag_file("never", "os.abort()"))
    driver.start(start_method="spawn")
    importer, pid = driver.run("a.py", "a", "who")
    assert importer == pid
    assert driver.run("a.py", "a", "role") == "spawned"
    assert driver.loads["a.py"].findings == ()
    assert driver.loads["crash.py"].errors[0].line == 3


def test_a_job_does_not_join_an_import_of_text_that_has_been_replaced(driver):
    """As on a worker: nothing watches the file, and an import ahead of need may wait long."""
    hold = driver.root / "hold"
    hold.touch()
    top = f"Variable.get('begun', None)\nwhile os.path.exists({str(hold)!r}): time.sleep(0.01)"
    driver.write("a.py", dag_file("a", top, which="return 'old'"))
    driver.start(settle=False).until(lambda: driver.told(Asked))
    driver.write("a.py", dag_file("a", which="return 'new'"))
    ticket = driver.request("a.py")
    hold.unlink()
    driver.answer(ticket)
    driver.executor.send(ticket, driver.job(ticket, "a", "which"))
    assert driver.result_of(ticket) == "new"


def test_an_edit_is_seen_on_use_however_many_inputs_the_file_has(driver, monkeypatch):
    monkeypatch.setattr(warm_parents, "_MAX_STAMPS_ON_USE", 0)
    driver.write("a.py", dag_file("a", which="return 'old'"))
    assert driver.start().run("a.py", "a", "which") == "old"
    driver.write("a.py", dag_file("a", which="return 'newer'"))
    assert driver.run("a.py", "a", "which") == "newer"
