"""The published common.sql, postgres, sqlite and http providers, through one `headwater up`."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest

from tests.support.project import Project
from tests.support.provider_env import NotInstalledError, environment_with
from tests.support.web_service import WebService

pytestmark = pytest.mark.timeout(600)

VERSIONS = {"common-sql": "3.2.0", "postgres": "7.1.1", "sqlite": "4.3.4", "http": "6.4.1"}
PASSWORD = "hunter2-of-the-warehouse"

SQL = """
    from airflow.providers.common.sql.operators.sql import (
        SQLColumnCheckOperator, SQLExecuteQueryOperator, SQLValueCheckOperator)
    from airflow.providers.common.sql.sensors.sql import SqlSensor
    from airflow.providers.postgres.hooks.postgres import PostgresHook
    from airflow.providers.postgres.operators.postgres import PostgresOperator
    from airflow.providers.sqlite.hooks.sqlite import SqliteHook
    from airflow.providers.sqlite.operators.sqlite import SqliteOperator
    from airflow.sdk import DAG, Asset, BaseHook, task

    for db, Hook, Old in [("postgres", PostgresHook, PostgresOperator),
                          ("sqlite", SqliteHook, SqliteOperator)]:
        good, bad = Asset(f"x-{db}://good"), Asset(f"x-{db}://bad")
        defaults = {"conn_id": db, f"{db}_conn_id": db}
        with DAG(db, schedule="@once", params={"table": "orders"}, default_args=defaults):
            create = SQLExecuteQueryOperator(task_id="create", sql="create.sql")
            insert = SQLExecuteQueryOperator.partial(task_id="insert").expand(
                sql=[f"INSERT INTO orders VALUES ({n})" for n in (1, 2)])

            @task
            def hooks(db, Hook):
                hook = BaseHook.get_hook(db)
                hook.insert_rows("orders", [(4,)])
                print("the password is", hook.connection.password)
                return [type(hook) is Hook, type(hook.dialect).__name__]

            @task.sql
            def total():
                return "SELECT SUM(n) FROM {{ params.table }}"

            create >> insert >> hooks(db, Hook) >> [
                total(),
                Old(task_id="old", sql="SELECT n FROM orders ORDER BY n"),
                SQLValueCheckOperator(
                    task_id="passes", sql="SELECT COUNT(*) FROM orders", pass_value=3,
                    outlets=[good]),
                SQLColumnCheckOperator(
                    task_id="fails", table="orders", outlets=[bad],
                    column_mapping={"n": {"max": {"leq_to": 3}}}),
            ]

        with DAG(f"{db}_consumer", schedule=good | bad):
            SqlSensor(task_id="flag", conn_id=db, sql="SELECT COUNT(*) FROM flag",
                      poke_interval=0.1)
"""

HTTP = """
    from airflow.providers.http.operators.http import HttpOperator, SimpleHttpOperator
    from airflow.providers.http.sensors.http import HttpSensor
    from airflow.sdk import DAG

    with DAG("http", schedule="@once", default_args={"http_conn_id": "service"}):
        rates = HttpOperator(task_id="get", method="GET", endpoint="rates",
                             response_filter=lambda response: response.json()["eur"])
        rates >> SimpleHttpOperator(task_id="post", endpoint="{{ dag.dag_id }}",
                                    data='{"rate": {{ ti.xcom_pull("get") }}}')
        HttpOperator(task_id="deferred_get", method="GET", endpoint="rates", deferrable=True)
        HttpSensor(task_id="sensor", endpoint="late", poke_interval=0.1)
        HttpSensor(task_id="deferred_sensor", endpoint="late", poke_interval=0.1, deferrable=True)
"""


@pytest.fixture(scope="module")
def python():
    try:
        return environment_with([f"apache-airflow-providers-{n}=={v}" for n, v in VERSIONS.items()])
    except NotInstalledError as error:
        pytest.skip(f"The providers cannot be installed here: {error}")


def _connect(project, warehouse, web):
    address = warehouse.replace("tester@", f"tester:{PASSWORD}@")
    project.env["AIRFLOW_CONN_POSTGRES"] = address
    project.env["AIRFLOW_CONN_SERVICE"] = web.url
    local = {"conn_type": "sqlite", "host": str(project.out / "local.db")}
    project.env["AIRFLOW_CONN_SQLITE"] = json.dumps(local)


@pytest.fixture
def scene(python, postgres, tmp_path):
    warehouse = postgres.new_database().replace("+psycopg", "")
    with (
        closing(WebService()) as web,
        closing(Project(tmp_path, python=python)) as project,
        psycopg.connect(warehouse, autocommit=True) as remote,
        closing(sqlite3.connect(project.out / "local.db", isolation_level=None)) as local,
    ):
        _connect(project, warehouse, web)
        yield SimpleNamespace(project=project, web=web, databases=(remote, local))


def result(project, dag_id, task_id):
    [(value,)] = project.sql(
        "SELECT value FROM xcom JOIN task_instance t ON t.id = xcom.task_instance_id "
        "WHERE t.dag_id = :d AND t.task_id = :t AND key = 'return_value'",
        d=dag_id,
        t=task_id,
    )
    return json.loads(value)


def logs(project):
    return "".join(path.read_text() for path in project.home.rglob("*.log"))


def test_operators_sensors_and_hooks_run_against_real_services(scene):
    project, web = scene.project, scene.web
    web.pages["/rates"] = {"eur": 1.25}
    for database in scene.databases:
        database.execute("CREATE TABLE flag (n INTEGER)")
    project.write("create.sql", "CREATE TABLE {{ params.table }} (n INTEGER)")
    project.write("sql.py", SQL)
    project.write("web.py", HTTP)
    project.up()

    project.wait_for_task("http", "deferred_sensor", "deferred")
    assert project.task_states("http", "sensor") != ["success"]
    web.pages["/late"] = "here"
    project.wait_for_runs("http", "success")
    assert web.posted == [("/http", {"rate": 1.25})]
    assert result(project, "http", "deferred_get") == '{"eur": 1.25}'

    dialects = {"postgres": "PostgresDialect", "sqlite": "Dialect"}
    for (db, dialect), database in zip(dialects.items(), scene.databases, strict=True):
        project.wait_for_runs(db, "failed")
        failed = "SELECT task_id FROM task_instance WHERE dag_id = :d AND state != 'success'"
        assert project.sql(failed, d=db) == [("fails",)], logs(project)
        assert result(project, db, "hooks") == [True, dialect]
        assert "7" in json.dumps(result(project, db, "total"))
        assert len(result(project, db, "old")) == 3
        project.wait_for_task(f"{db}_consumer", "flag", "running")
        database.execute("INSERT INTO flag VALUES (1)")
        project.wait_for_runs(f"{db}_consumer", "success")

    events = project.sql("SELECT uri FROM asset JOIN asset_event e ON e.asset_id = asset.id")
    assert sorted(events) == [("x-postgres://good",), ("x-sqlite://good",)]
    assert "the password is ***" in logs(project)
    assert PASSWORD not in logs(project)


def test_the_install_brings_no_airflow_and_doctor_finds_nothing_wrong(python, tmp_path):
    packages = next(python.parent.parent.glob("lib/*/site-packages"))
    assert [each.name for each in (packages / "airflow").iterdir()] == ["providers"]
    assert not (packages / "airflow/providers/standard").exists()
    with closing(Project(tmp_path, python=python)) as project:
        found = {each["subject"]: each["detail"] for each in project.json("doctor")}
    assert found["postgres"] == VERSIONS["postgres"]
    assert "apache-airflow" not in found
