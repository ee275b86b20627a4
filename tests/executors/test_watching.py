import itertools
import shutil
import socket

import pytest

from headwater.executors import dag_files, polling
from headwater.model.notices import Asked, Loaded, Removed
from headwater.model.queries import GetVariable
from headwater.project import discovery
from headwater.system import stamps
from tests.support.executor import Driver, dag_file

_numbers = itertools.count()


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """The slow poll is put off, so that only the operating system's news can pass these tests."""
    with (
        Driver(tmp_path_factory.mktemp("project")) as driver,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(dag_files, "_MIN_POLL_SECONDS", 600)
        patch.setattr(dag_files, "_RETRY_SECONDS", 600)
        yield driver.start(watch=True)


def expect(driver, file, *dag_ids):
    driver.until(lambda: sorted(driver.dag_ids(file) or ()) == sorted(dag_ids))


def catch_up(driver):
    """Return once a change made now has been dealt with."""
    dag_id = f"marker_{next(_numbers)}"
    driver.write("marker.py", dag_file(dag_id))
    expect(driver, "marker.py", dag_id)


def imports_of(driver, key):
    return sum(each.question == GetVariable(key) for each in driver.told(Asked))


def test_files_are_added_changed_and_removed(live):
    live.write("new/deep/a.py", dag_file("first"))
    expect(live, "new/deep/a.py", "first")
    live.write("new/deep/a.py", dag_file("second"))
    expect(live, "new/deep/a.py", "second")
    shutil.rmtree(live.root / "dags" / "new")
    live.until(lambda: Removed("new/deep/a.py") in live.notices)
    assert "new/deep/a.py" not in live.executor.files()
    live.write("new/deep/a.py", dag_file("third"))
    expect(live, "new/deep/a.py", "third")


def test_a_save_that_moves_the_file_away_first_is_no_removal(live):
    path = live.write("saved.py", dag_file("before"))
    expect(live, "saved.py", "before")
    path.rename(path.with_name("saved.py~"))
    live.until(lambda: live.executor._files._files["saved.py"].missing_since)
    live.write("saved.py", dag_file("after"))
    expect(live, "saved.py", "after")
    assert Removed("saved.py") not in live.notices
    assert not any(each.load.errors for each in live.told(Loaded) if each.load.file == "saved.py")


def test_helpers_data_files_and_listed_folders_are_followed(live):
    top = """
        import pathlib, yaml
        from prefixes import PREFIX
        conf = pathlib.Path(os.environ["AIRFLOW_HOME"], "include", "conf")
        for path in conf.glob("*.yaml"):
            with DAG(PREFIX + yaml.safe_load(path.read_text())["name"]): pass
    """
    live.write("../include/conf/one.yaml", "name: one")
    live.write("prefixes.py", "PREFIX = 'a_'")
    live.write("factory.py", dag_file("base", top))
    expect(live, "factory.py", "base", "a_one")
    live.write("prefixes.py", "PREFIX = 'b_'")
    expect(live, "factory.py", "base", "b_one")
    live.write("../include/conf/one.yaml", "name: uno")
    expect(live, "factory.py", "base", "b_uno")
    live.write("../include/conf/two.yaml", "name: two")
    expect(live, "factory.py", "base", "b_uno", "b_two")


def test_a_file_loads_once_its_missing_helper_appears(live):
    live.write("needy.py", dag_file("needy", "from late.inner import VALUE"))
    live.until(lambda: "needy.py" in live.loads)
    live.write("../plugins/late/__init__.py", "")
    live.until(lambda: "'late.inner'" in live.loads["needy.py"].errors[0].message)
    live.write("../plugins/late/inner.py", "VALUE = 1")
    expect(live, "needy.py", "needy")


def test_mending_a_helper_that_crashed_the_import_reloads_the_file(live):
    live.write("crasher.py", "import os; os.abort()")
    live.write("victim.py", dag_file("victim", "import crasher"))
    assert live.until(lambda: live.loads.get("victim.py")).errors[0].line == 3
    live.write("crasher.py", "")
    expect(live, "victim.py", "victim")


def test_mending_an_endless_import_does_not_wait_for_its_time_out(live):
    live.write("stuck.py", dag_file("stuck", "Variable.get('stuck', None)\ntime.sleep(600)"))
    live.until(lambda: imports_of(live, "stuck"))
    live.write("stuck.py", dag_file("stuck"))
    assert live.until(lambda: live.loads.get("stuck.py")).errors == ()


def test_only_the_files_that_read_a_changed_secret_are_imported_again(live):
    connects = """
        from airflow.sdk import BaseHook
        try: BaseHook.get_connection("db")
        except Exception: Variable.get("connected", None)
    """
    live.write("reader.py", dag_file("reader", "d = DAG(Variable.get('name', 'unset'))"))
    live.write("connects.py", dag_file("connects", connects))
    expect(live, "reader.py", "reader", "unset")
    expect(live, "connects.py", "connects")
    assert live.loads["connects.py"].connections == ("db",)

    live.variables["name"] = "set"
    live.executor.secrets_changed(["name"], [])
    expect(live, "reader.py", "reader", "set")
    catch_up(live)
    assert imports_of(live, "connected") == 1
    live.executor.secrets_changed([], ["db"])
    live.until(lambda: imports_of(live, "connected") == 2)


def test_an_import_that_writes_what_it_reads_does_not_loop(live):
    top = """
        Variable.get("scribbles", None)
        folder = os.path.join(os.environ["AIRFLOW_HOME"], "include", "scribbles")
        os.listdir(folder)
        subprocess.run(["touch", f"{folder}/{os.getpid()}"])
    """
    (live.root / "include" / "scribbles").mkdir(parents=True)
    live.write("scribbles.py", dag_file("scribbles", top))
    expect(live, "scribbles.py", "scribbles")

    def stays_put():
        before = imports_of(live, "scribbles")
        for _ in range(3):
            catch_up(live)
        return imports_of(live, "scribbles") == before

    assert live.until(stays_put)


def test_an_ignore_file_takes_effect_at_once(live):
    live.write("drafts/a.py", dag_file("draft"))
    expect(live, "drafts/a.py", "draft")
    live.write("drafts/.airflowignore", "*.py")
    assert live.until(lambda: Removed("drafts/a.py") in live.notices)


def test_only_imports_that_touch_the_network_are_repeated_by_the_clock(driver, monkeypatch):
    monkeypatch.setattr(dag_files, "_NETWORK_RELOAD_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.create_connection({server.getsockname()}).close()"
        driver.write("remote.py", dag_file("remote", f"{call}\nVariable.get('remote', None)"))
        driver.write("local.py", dag_file("local", "Variable.get('local', None)"))
        driver.start(watch=True).until(lambda: imports_of(driver, "remote") >= 3)
    assert imports_of(driver, "local") == 1
    assert len(driver.told(Loaded)) == 2


def test_a_failed_import_is_tried_again_although_nothing_visible_changed(driver, monkeypatch):
    monkeypatch.setattr(dag_files, "_RETRY_SECONDS", 0.05)
    flag = driver.root / "flag"
    driver.write("a.py", dag_file("a", f"assert os.path.exists({str(flag)!r})"))
    assert driver.start(watch=True).loads["a.py"].errors
    flag.touch()
    expect(driver, "a.py", "a")


def test_the_whole_folder_may_be_replaced(live):
    shutil.rmtree(live.root / "dags")
    live.until(lambda: not live.executor.files())
    live.write("fresh.py", dag_file("fresh"))
    expect(live, "fresh.py", "fresh")


def test_the_poll_finds_changes_where_the_system_cannot_watch(driver, monkeypatch):
    def refuse(*folders, **options):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", refuse)
    monkeypatch.setattr(dag_files, "_MIN_POLL_SECONDS", 0.05)
    monkeypatch.setattr(dag_files, "_POLL_TO_SCAN_RATIO", 1)
    driver.start(watch=True).write("a.py", dag_file("a"))
    assert driver.until(lambda: driver.dag_ids("a.py")) == ["a"]
    driver.write("name.txt", "first")
    top = "named = DAG(open(os.path.dirname(__file__) + '/name.txt').read())"
    driver.write("a.py", dag_file("a", top))
    expect(driver, "a.py", "a", "first")
    driver.until(lambda: driver.executor._files._next_refresh is None)
    driver.write("name.txt", "second")
    expect(driver, "a.py", "a", "second")
    (driver.root / "dags" / "a.py").unlink()
    driver.until(lambda: not driver.executor.files())


def test_the_poll_lets_the_scheduler_in_between_files(driver, monkeypatch):
    monkeypatch.setattr("watchfiles.watch", lambda *folders, **options: ())
    monkeypatch.setattr(dag_files, "_MIN_POLL_SECONDS", 0.05)
    monkeypatch.setattr(dag_files, "_POLL_TO_SCAN_RATIO", 0)
    monkeypatch.setattr(polling, "_SLICE_SECONDS", 0)
    for number in range(5):
        driver.write(f"helper_{number}.py", "")
    driver.start(watch=True)
    looked = []
    monkeypatch.setattr(
        discovery, "stamp_of", lambda path: looked.append(path) or stamps.stamp_of(path)
    )
    while (count := len(looked)) < 12:
        driver.listen(0)
        assert len(looked) - count <= 1
