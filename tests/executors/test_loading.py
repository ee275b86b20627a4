import codecs
import os
import zipfile

import pytest

from headwater.model.dialects import Dialect
from headwater.model.notices import Asked, Loaded, NotForked
from tests.support.executor import Driver, dag_file, is_alive

CYCLE = """\
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator
with DAG("cycle"):
    a, b = EmptyOperator(task_id="a"), EmptyOperator(task_id="b")
    a >> b >> a
with DAG("beside_cycle"):
    EmptyOperator(task_id="a")
"""

FAULTS = {
    "syntax.py": ("x = 1\ndef broken(:", 4, "SyntaxError"),
    "raises.py": ("def f():\n    raise ValueError('no luck')\nf()", 4, "ValueError: no luck"),
    "missing.py": ("import no_such_library", 3, "No module named 'no_such_library'"),
    "exits.py": ("x = 1\nsys.exit(0)", 4, "sys.exit(0)"),
    "interrupts.py": ("raise KeyboardInterrupt", 3, "KeyboardInterrupt"),
    "recurses.py": ("def f(): f()\nf()", 3, "RecursionError"),
    "hard_exit.py": ("x = 1\nos._exit(7)", 4, "exited with code 7"),
    "kills_itself.py": ("os.kill(os.getpid(), signal.SIGKILL)", 3, "SIGKILL"),
    "ségfault_数.py": ("import ctypes\nctypes.string_at(0)", 4, "SIGSEGV"),
    "bad_helper.py": ("import raising_helper", 3, "KeyError: 'k' (at raising_helper.py, line 2)"),
    "typo_helper.py": ("import broken_helper", 3, "(at broken_helper.py, line 1)"),
    "surrogate.py": ("raise ValueError('\\udcff')", 3, "ValueError: \\udcff"),
    "closes_all.py": ("os.closerange(3, 256)", None, "The process that imported this file"),
    "null.py": ("x = 1\0", 3, "null byte"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with Driver(tmp_path_factory.mktemp("project")) as driver:
        for file, (top, _, _) in FAULTS.items():
            driver.write(file, dag_file("never", top))
        driver.write("raising_helper.py", "x = {}\nx['k']\n")
        driver.write("broken_helper.py", "def (\n")
        driver.write("forks.py", dag_file("forks", "if pid := os.fork(): os.waitpid(pid, 0)"))
        driver.write("cycle.py", CYCLE)
        driver.write("twice.py", dag_file("twin", "with DAG('twin'): pass"))
        driver.write("named.py", dag_file("registered", "named = DAG('named')\nalias = named"))
        driver.write("bom.py", codecs.BOM_UTF8 + dag_file("bom").replace("\n", "\r\n").encode())
        latin = "# coding: latin-1\n" + dag_file("latin", "d = DAG('text', description='é')")
        driver.write("latin.py", latin.encode("latin-1"))
        driver.write("undeclared.py", dag_file("never", "x = 1\n# é").encode("latin-1"))
        driver.write("données/a b.c.py", dag_file("odd_name"))
        driver.write("csv.py", dag_file("csv", "import csv\ncsv.reader"))
        driver.write("sub/shared.py", dag_file("shared", "from shared import NAME\nDAG(NAME)"))
        driver.write("../plugins/shared.py", "NAME = 'from_plugins'")
        driver.write("included.py", dag_file("x", "from include.names import N\nd = DAG(N)"))
        driver.write("../include/names.py", "N = 'from_include'")
        driver.write("asks.py", dag_file("asks", "d = DAG(Variable.get('name'))"))
        with zipfile.ZipFile(driver.root / "dags" / "packed.zip", "w") as archive:
            archive.writestr("inside.py", dag_file("inside"))
        driver.variables["name"] = "from_variable"
        driver.dialects["bom"] = Dialect.V2
        yield driver.start()


@pytest.mark.parametrize("file", FAULTS)
def test_a_fault_is_reported_with_file_and_line(folder, file):
    _, line, words = FAULTS[file]
    [error] = folder.loads[file].errors
    assert (error.file, error.line) == (file, line)
    assert words in error.message
    assert folder.loads[file].dags == ()


def test_a_traceback_starts_in_the_authors_file(folder):
    [error] = folder.loads["raises.py"].errors
    assert "raise ValueError('no luck')" in error.traceback
    assert "loader.py" not in error.traceback


def test_a_cycle_spoils_only_its_own_dag(folder):
    [error] = folder.loads["cycle.py"].errors
    assert error.dag_id == "cycle"
    assert error.line in (3, 4, 5)
    assert "cycle" in error.message.lower()
    assert folder.dag_ids("cycle.py") == ["beside_cycle"]


def test_a_duplicate_id_names_both_lines_and_the_first_dag_stays(folder):
    [error] = folder.loads["twice.py"].errors
    assert error.line == 4
    assert "'twin'" in error.message and "line 3" in error.message
    assert [dag.line for dag in folder.loads["twice.py"].dags] == [3]


def test_dags_come_from_globals_and_from_the_registry_once_each(folder):
    assert sorted(folder.dag_ids("named.py")) == ["named", "registered"]


def test_encodings_line_ends_and_odd_names(folder):
    assert folder.dag_ids("bom.py") == ["bom"]
    assert folder.dag_ids("données/a b.c.py") == ["odd_name"]
    assert "é" in [dag.description for dag in folder.loads["latin.py"].dags]
    [error] = folder.loads["undeclared.py"].errors
    assert error.line == 4
    assert "UTF-8" in error.message


def test_a_file_shadows_neither_a_library_nor_a_helper(folder):
    assert folder.loads["csv.py"].errors == ()
    assert folder.loads["sub/shared.py"].errors == ()


def test_helpers_are_found_and_listed_as_inputs(folder):
    assert "from_include" in folder.dag_ids("included.py")
    assert folder.loads["included.py"].opened == (str(folder.root / "include" / "names.py"),)
    assert not list(folder.root.rglob("__pycache__"))


def test_an_import_asks_without_a_ticket(folder):
    assert "from_variable" in folder.dag_ids("asks.py")
    assert folder.loads["asks.py"].variables == ("name",)
    assert {asked.ticket for asked in folder.told(Asked)} == {None}


def test_a_file_that_forks_is_loaded_once(folder):
    assert folder.dag_ids("forks.py") == ["forks"]


def test_a_stored_dialect_is_kept(folder):
    load = folder.loads["bom.py"]
    assert load.dags[0].dialect.dialect is Dialect.V2
    assert [(each.code, each.file, each.dag_id) for each in load.findings] == [
        ("dialect-changed", "bom.py", "bom")
    ]


def test_a_zip_of_dags_is_reported_by_name(folder):
    assert "packed.zip is a zip archive" in folder.loads["packed.zip"].errors[0].message


@pytest.mark.parametrize("file", ["raises.py", "hard_exit.py"])
def test_a_broken_file_cannot_be_forked_and_is_not_told_twice(folder, file):
    answer = folder.answer(folder.request(file))
    assert isinstance(answer, NotForked) and answer.file_broken
    assert f"{file}, line 4" in answer.reason
    assert [each.load.file for each in folder.told(Loaded)].count(file) == 1


def test_endless_imports_time_out_at_their_line(driver):
    deaf = """
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        import re; re.match('(a+)+b', 'a' * 64)
    """
    child = "x = 1\nsubprocess.run(f'echo $$ > {__file__}.pid; exec sleep 600', shell=True)"
    endless = {"a_deaf.py": deaf, "b_child.py": child, "c_sleep.py": "x = 1\ntime.sleep(600)"}
    for file, top in endless.items():
        driver.write(file, dag_file("never", top))
    driver.start(import_timeout_seconds=2)

    for file in endless:
        [error] = driver.loads[file].errors
        assert (error.line, "timed out after 2 s" in error.message) == (4, True)
    pid = int((driver.root / "dags" / "b_child.py.pid").read_text())
    driver.until(lambda: not is_alive(pid))


def test_slow_imports_hold_up_no_other_file(driver):
    for number in range(min(os.cpu_count(), 16)):
        driver.write(f"slow_{number}.py", dag_file("never", "time.sleep(600)"))
    driver.write("z_good.py", dag_file("good"))
    driver.start(settle=False, import_timeout_seconds=600)
    assert not driver.executor.is_settled(0.5)
    assert driver.until(lambda: driver.dag_ids("z_good.py")) == ["good"]
    assert driver.executor.is_settled(0)
    assert not driver.executor.is_settled(600)


def test_only_one_file_is_loaded_even_if_it_is_ignored(driver):
    driver.write("one.py", dag_file("one"))
    driver.write("other.py", dag_file("other"))
    driver.write(".airflowignore", "one.py")
    driver.start(only="one.py")
    assert set(driver.executor.files()) == set(driver.loads) == {"one.py"}


def test_user_code_gets_no_credentials_no_terminal_and_no_working_folder_imports(
    driver, monkeypatch, capfd, tmp_path_factory
):
    working_folder = tmp_path_factory.mktemp("elsewhere")
    (working_folder / "msgspec.py").write_text("raise SystemExit")
    monkeypatch.chdir(working_folder)
    for name in (
        "HEADWATER_DB",
        "HEADWATER_ADMIN_PASSWORD",
        "HEADWATER_SECRET_KEY",
        "HEADWATER_OPENLINEAGE_API_KEY",
    ):
        monkeypatch.setenv(name, "hidden")
    noise = "print('noise'); print('noise', file=sys.stderr); os.system('echo noise')"
    facts = "return ['hidden' in os.environ.values(), os.environ['AIRFLOW_HOME'], os.getcwd()]"
    driver.write("loud.py", dag_file("loud", noise, facts=facts))

    assert driver.start().run("loud.py", "loud", "facts") == [
        False,
        str(driver.root),
        str(working_folder),
    ]
    assert capfd.readouterr() == ("", "")
    assert "noise" not in (driver.root / "home" / "1.log").read_text()
