import ast
import importlib
import importlib.util
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import headwater
from headwater import compat
from headwater.compat import table
from headwater.compat.absent import SESSIONS
from headwater.sdk import findings, homes
from headwater.sdk.gaps import OrmColumns, UnsupportedError


@pytest.fixture(autouse=True)
def installed():
    compat.install()
    findings.take()


def run(source):
    namespace = {"__name__": "user_file"}
    exec(compile(source, "/project/dags/user_file.py", "exec"), namespace)
    return namespace


def test_every_listed_name_resolves():
    for name in table.MODULES:
        module = importlib.import_module(name)
        for attribute in (*table.declared(name), *module.__all__):
            getattr(module, attribute)
    assert {each.message.split()[0].rpartition(".")[2] for each in findings.take()} == SESSIONS


@pytest.mark.parametrize(
    "spellings",
    [
        "airflow:DAG airflow.models:DAG airflow.models.dag:DAG airflow.sdk:DAG headwater:DAG",
        "airflow:Dataset airflow.datasets:Dataset airflow.sdk:Asset headwater:Dataset",
        "airflow.decorators:task airflow.sdk:task headwater:task",
        "airflow.operators.dummy_operator:DummyOperator airflow.operators.empty:EmptyOperator "
        "airflow.providers.standard.operators.empty:EmptyOperator",
        "airflow.contrib.sensors.file_sensor:FileSensor airflow.sensors.filesystem:FileSensor",
        "airflow.exceptions:AirflowSkipException airflow.sdk.exceptions:AirflowSkipException",
        "airflow.utils.timezone:utcnow airflow.sdk.timezone:utcnow",
        "airflow.operators.bash:AirflowException airflow:AirflowException",
    ],
)
def test_spellings_of_all_generations_are_one_object(spellings):
    pairs = [spelling.split(":") for spelling in spellings.split()]
    assert len({id(getattr(importlib.import_module(m), name)) for m, name in pairs}) == 1


def test_every_form_of_import_works():
    names = run(
        "import airflow\n"
        "import airflow.utils.dates\n"
        "import airflow.decorators.task_group\n"
        "from airflow.decorators import task_group\n"
        "from airflow.operators import bash\n"
        "from airflow.sdk import *\n"
        "from airflow.exceptions import *\n"
        "from airflow.version import version\n"
    )
    assert names["airflow"].models.Variable is names["Variable"] is headwater.Variable
    assert names["bash"].BashOperator is headwater.BashOperator
    assert names["task_group"] is headwater.task_group
    assert names["AirflowFailException"] is headwater.AirflowFailException
    assert names["airflow"].__version__ == names["version"] == "3.4.0"


def test_mock_patch_replaces_and_restores():
    models = importlib.import_module("airflow.models")
    with mock.patch("airflow.models.Variable.get", return_value="patched"):
        assert headwater.Variable.get("x") == "patched"
    with mock.patch("airflow.models.Connection") as replaced:
        assert run("from airflow.models import Connection")["Connection"] is replaced
    assert models.Connection is headwater.Connection


@pytest.mark.parametrize(
    ("line", "code", "way_round"),
    [
        ("from airflow.models import DagModel as it", "orm", "plain SQL"),
        ("from airflow.jobs.job import Job as it", "airflow-internal", "REST API"),
        (
            "from airflow.operators.subdag import SkippedStatePropagationOptions as it",
            "subdag",
            "TaskGroup",
        ),
        ("from airflow.www.app import csrf as it", "ui-plugin", "application of its own"),
        (
            "from airflow.providers.standard.operators.hitl import request_input as it",
            "human-input",
            "sensor",
        ),
    ],
)
def test_what_is_missing_imports_with_a_finding_and_fails_when_used(line, code, way_round):
    it = run(f"\n{line}\nclass Mine(it): ...\ncolumn = it.dag_id\nhint = it | None")["it"]
    [finding] = findings.take()
    assert (finding.code, finding.file, finding.line) == (code, "/project/dags/user_file.py", 2)
    assert way_round in finding.fix
    with pytest.raises(UnsupportedError, match=f"{line.split()[3]} is not supported.*{way_round}"):
        it(task_id="t")


def test_a_session_is_reported_and_fails_only_at_a_query():
    names = run(
        "from airflow import settings\n"
        "from airflow.utils.session import provide_session\n"
        "session = settings.Session()\n"
        "@provide_session\n"
        "def count(table, session=None): return session.query(table)\n"
    )
    assert [(each.code, each.line) for each in findings.take()] == [("orm", 2), ("orm", 3)]
    with pytest.raises(UnsupportedError, match=r"session\.query is not supported"):
        names["count"]("dag_run")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("from airflow.sdk import Aset", "Did you mean 'Asset'"),
        ("from airflow.operators.bsah import BashOperator", "'airflow.operators.bash'"),
        ("from airflow import task_group", "Import it from airflow.sdk"),
        ("import airflow.no_such_thing", "Headwater does not provide it"),
        (
            "from airflow.providers.postgres.hooks.postgres import PostgresHook",
            "Install it: headwater providers install postgres",
        ),
        ("import airflow.providers.apache.spark.hooks", "providers-apache-spark"),
        ("import airflow.providers.common.sql.hooks.sql", "providers-common-sql"),
    ],
)
def test_an_unknown_name_is_an_import_error_with_advice(line, advice):
    with pytest.raises(ImportError, match=advice):
        run(line)


def test_probing_for_unknown_names_answers_no():
    assert not hasattr(importlib.import_module("airflow.sdk"), "Nothing")
    assert importlib.util.find_spec("airflow.nothing") is None
    assert importlib.util.find_spec("airflow.sdk") is not None


def python(source, **options):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_an_installed_airflow_is_never_loaded(tmp_path):
    (tmp_path / "airflow").mkdir()
    for name in ("__init__", "models", "extra"):
        (tmp_path / f"airflow/{name}.py").write_text("raise SystemExit('the real one')")
    source = (
        "from headwater import compat; compat.install()\n"
        "from airflow.models import Variable; print(Variable.__module__)\n"
        "try: import airflow.extra\n"
        "except ImportError: print('absent')"
    )
    assert python(source, cwd=tmp_path).split() == ["headwater.sdk.variables", "absent"]


def test_names_are_imported_only_when_asked_for():
    source = (
        "import sys, headwater; from headwater import model\n"
        "print('headwater.sdk' in sys.modules)\n"
        "from headwater import compat; compat.install(); import airflow.sdk, airflow.models\n"
        "print({'headwater.sdk.dag', 'jinja2', 'pendulum', 'upath'} & set(sys.modules))"
    )
    assert python(source).split() == ["False", "set()"]


def test_the_stub_for_editors_names_each_objects_real_home():
    stub = ast.parse(Path(headwater.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    typed = {alias.name: node.module for node in imports for alias in node.names}
    for name, module in typed.items():
        assert getattr(importlib.import_module(module), name) is homes.find(name)
    assert set(headwater.__all__) >= set(typed) - {"ObjectStoragePath"} >= {"DAG", "task", "Asset"}


def test_a_column_is_a_stand_in_on_the_class_and_a_value_on_an_instance():
    class Run(metaclass=OrmColumns):
        external_trigger = property(lambda self: True)

    assert Run().external_trigger is True
    assert not hasattr(Run, "resolve")
    condition = Run.external_trigger.is_(False)
    with pytest.raises(UnsupportedError, match=r"Run\.external_trigger.* is not supported"):
        condition.compile()
    assert [each.code for each in findings.take()] == ["orm"]
