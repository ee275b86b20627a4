import json
import sys
import venv
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pendulum
import pytest

from headwater.sdk.hooks.subprocess import SubprocessHook
from headwater.sdk.operators.environments import prepare_virtualenv
from headwater.sdk.operators.isolated_child import pack, unpack
from tests.support.played import Played
from tests.support.project import Project

DAG = r"""
import decimal, os, threading
from airflow.sdk import DAG, task
from airflow.providers.standard.operators.empty import EmptyOperator as Empty
from airflow.providers.standard.operators.python import ExternalPythonOperator

OUT = os.environ["OUT"]
BARE = OUT + "/bare/bin/python"
OFFLINE = {"index_urls": [], "pip_install_options": ["--find-links", OUT]}

def old_style():
    return virtualenv_string_args

with DAG("isolated"):
    @task.external_python(
        python=BARE,
    )
    def values(price, pair, logical_date, params, dag_run, **rest):
        import importlib.util
        text = '''two
lines'''
        found = [bool(importlib.util.find_spec(name)) for name in ("headwater", "pendulum")]
        return [price * 2, pair, logical_date, params, dag_run.run_type, "ti" in rest, text, found]

    @task.external_python(python=BARE, env_vars={"OWN": "yes"}, inherit_env=False)
    async def environment():
        import os, pricing
        return [os.environ.get("OWN"), os.environ.get("OUT"), pricing.RATE]

    @task.external_python(python=BARE)
    def uses_global():
        return OUT

    @task.external_python(python=BARE)
    def unsendable(lock):
        pass

    @task.external_python(python=BARE, skip_on_exit_code=7)
    def exits():
        raise SystemExit(7)

    @task.branch_external_python(python=BARE)
    def branch():
        return "taken"

    @task.virtualenv(requirements="needs.txt", system_site_packages=False, **OFFLINE)
    def installed(number):
        import sys, tinyprice
        return [tinyprice.RATE * number, sys.prefix]

    @task.branch_virtualenv
    def sees_host(logical_date):
        return "has_pendulum" if logical_date.add(days=1).day == 2 else None

    @task.virtualenv(requirements=["tinyprice==2"], **OFFLINE)
    def uninstallable():
        pass

    @task
    def double(number):
        return number * 2

    @task.external_python(python=BARE, use_dill=True)
    def total(numbers):
        return sum(numbers)

    total(double.expand(number=[1, 2]))
    values.override(params={"size": 1})(decimal.Decimal("1.5"), (1, b"x"))
    environment(), uses_global(), unsendable(threading.Lock()), exits(), uninstallable()
    branch() >> [Empty(task_id="taken"), Empty(task_id="left")]
    sees_host() >> Empty(task_id="has_pendulum")
    installed(1), installed(2)
    ExternalPythonOperator(task_id="strings", python=BARE, python_callable=old_style,
        string_args=[1])
    ExternalPythonOperator(task_id="no_python", python="python9", python_callable=old_style)
"""


def write_wheel(folder):
    info = "tinyprice-1.dist-info"
    with zipfile.ZipFile(folder / "tinyprice-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tinyprice.py", "RATE = 21\n")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tinyprice\nVersion: 1\n")
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("isolated"))) as project:
        venv.create(project.out / "bare", symlinks=True)
        write_wheel(project.out)
        project.write("isolated.py", DAG)
        project.write("pricing.py", "RATE = 3")
        project.write("needs.txt", "# for {{ ds }}\ntinyprice==1\n")
        project.up()
        yield Played.start(project, "isolated").finish()


def test_values_and_context_reach_a_python_with_nothing_installed(run):
    assert run.result("values") == [
        3,
        (1, b"x"),
        datetime(2024, 3, 1, tzinfo=UTC),
        {"size": 1},
        "manual",
        False,
        "two\nlines",
        [False, False],
    ]


def test_the_function_has_its_own_environment_and_the_projects_helpers(run):
    assert run.result("environment") == ["yes", None, 3]
    assert run.result("strings") == ["1"]


def test_a_mapped_tasks_results_arrive_as_data(run):
    assert run.result("total") == 6


def test_tasks_with_the_same_requirements_share_one_environment(run):
    (one, first), (two, second) = run.result("installed"), run.result("installed__1")

    assert (one, two) == (21, 42)
    assert first == second
    assert first.startswith(str(run.project.home))


def test_branches_and_exit_codes_skip(run):
    states = [run.state(task_id) for task_id in ("taken", "has_pendulum", "left", "exits")]
    assert states == ["success", "success", "skipped", "skipped"]


@pytest.mark.parametrize(
    ("task_id", "reason"),
    [
        ("uses_global", "must import and define all that it uses"),
        ("unsendable", "Argument number 1 of unsendable cannot be sent"),
        ("uninstallable", "Could not install"),
        ("no_python", "not the absolute path"),
    ],
)
def test_a_task_fails_and_says_why(run, task_id, reason):
    assert run.state(task_id) == "failed"
    assert reason in run.reason(task_id)


def test_a_traceback_shows_the_line_in_the_dag_file(run):
    line = DAG.lstrip("\n").splitlines().index("        return OUT") + 1
    assert f'isolated.py", line {line}, in uses_global' in run.log("uses_global")


def test_without_uv_an_environment_is_built_by_venv_and_pip(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    write_wheel(tmp_path)

    python = prepare_virtualenv(
        str(tmp_path / "venv"),
        sys.executable,
        system_site_packages=False,
        requirements=["tinyprice"],
        pip_install_options=["--find-links", str(tmp_path)],
        index_urls=[],
    )

    command = [python, "-c", "import tinyprice; print(tinyprice.RATE)"]
    assert SubprocessHook().run_command(command) == (0, "21")


def test_only_what_is_not_data_goes_through_the_authors_serializer(monkeypatch):
    sent = []
    serializer = SimpleNamespace(
        dumps=lambda value: sent.append(value) or b"?", loads=lambda raw: sent[0]
    )
    monkeypatch.setitem(sys.modules, "dill", serializer)
    moment = pendulum.datetime(2024, 10, 27, 2, 30, tz="Europe/Paris", fold=1)
    value = {(1, None): [{2.5}, b"\xff", moment, len]}

    back = unpack(json.loads(json.dumps(pack(value, "dill"))), "dill")

    assert (back, sent) == (value, [len])
    again = back[1, None][2]
    assert (again.isoformat(), again.timezone_name) == (moment.isoformat(), "Europe/Paris")
