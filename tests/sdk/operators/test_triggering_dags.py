import json
from contextlib import closing

import pytest

from tests.support.played import Played
from tests.support.project import Project

CHILDREN = """
import os
from airflow.sdk import DAG
from airflow.providers.standard.operators.bash import BashOperator

for dag_id in ("child", "undated", "again", "paused", "from_2", "limited", "held"):
    with DAG(dag_id, is_paused_upon_creation=dag_id == "paused", max_active_runs=2):
        is_gated = dag_id in ("limited", "held")
        gate = f"until [ -e $OUT/{dag_id} ]; do sleep 0.05; done; " * is_gated
        BashOperator(task_id="work", bash_command=gate + "exit {{ dag_run.conf.get('code', 0) }}")
"""

PARENTS = """
from airflow.sdk import DAG, task
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger

class Counting(Trigger):
    def execute(self, context):
        super().execute(context)
        return "after the wait"

@task
def nested(**context):
    Trigger(task_id="inner", trigger_dag_id="child", wait_for_completion=True).execute(context)
    return "after the wait"

WAIT = {"trigger_dag_id": "child", "wait_for_completion": True}
with DAG("parent", default_args={"retries": 0}):
    Trigger(task_id="named", trigger_run_id="for_{{ ds }}", conf={"day": "{{ ds }}"},
        logical_date="{{ logical_date }}", **WAIT)
    Trigger(task_id="text_conf", trigger_run_id="text", conf='{"a": 1}', **WAIT)
    Trigger(task_id="list_conf", conf="[1]", **WAIT)
    for deferrable in (False, True):
        Trigger(task_id=f"fails_{deferrable}", conf={"code": 1}, deferrable=deferrable, **WAIT)
    Trigger(task_id="may_fail", conf={"code": 1}, allowed_states=["failed"],
        failed_states=[], **WAIT)
    Trigger(task_id="unwatched", trigger_dag_id="paused", wait_for_completion="{{ 1 > 2 }}")
    Trigger(task_id="undated", trigger_dag_id="undated", logical_date=None)
    Trigger(task_id="later", trigger_dag_id="undated", run_after="2024-01-01")
    Trigger(task_id="unknown", trigger_dag_id="chlid")
    Trigger(task_id="to_paused", trigger_dag_id="paused", fail_when_dag_is_paused=True)
    Counting(task_id="subclass", **WAIT)
    nested()
    same = {"trigger_dag_id": "again", "logical_date": "2024-01-01", "wait_for_completion": True}
    Trigger(task_id="first", **same) >> [
        Trigger(task_id="exists", retries=1, **same),
        Trigger(task_id="same_date", trigger_run_id="x", skip_when_already_exists=True, **same),
        Trigger(task_id="reset", reset_dag_run=True, **same),
    ]

with DAG("five"):
    Trigger.partial(task_id="start", trigger_dag_id="limited").expand(trigger_run_id=list("abcde"))

with DAG("patient"):
    for deferrable in (False, True):
        Trigger(task_id=f"wait_{deferrable}", trigger_dag_id="held", wait_for_completion=True,
            poke_interval=600, deferrable=deferrable)
"""

PARENT_2 = """
from airflow import DAG
from airflow.operators.trigger_dagrun import TriggerDagRunOperator as Trigger

with DAG("parent_2", schedule=None):
    Trigger(task_id="dated", trigger_dag_id="from_2", execution_date="2024-05-01T02:00:00+02:00")
    Trigger(task_id="now", trigger_dag_id="from_2", logical_date=None)
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("triggering"))) as project:
        project.write("children.py", CHILDREN)
        project.write("parents.py", PARENTS)
        project.write("parent_2.py", PARENT_2)
        project.up()
        yield project


@pytest.fixture(scope="module")
def run(shared):
    return Played.start(shared, "parent").finish()


def runs_of(project, dag_id, columns):
    return project.sql(f"SELECT {columns} FROM dag_run WHERE dag_id = :d ORDER BY id", d=dag_id)


def test_the_run_has_the_given_id_date_and_conf(run):
    rows = runs_of(run.project, "child", "run_id, conf, run_type")
    found = {run_id: (json.loads(conf), run_type) for run_id, conf, run_type in rows}

    assert found["for_2024-03-01"] == ({"day": "2024-03-01"}, "operator_triggered")
    assert found["text"][0] == {"a": 1}
    assert run.xcom("named", "trigger_run_id") == "for_2024-03-01"
    assert run.xcom("named", "trigger_logical_date_iso") == "2024-03-01T00:00:00+00:00"


@pytest.mark.parametrize(
    ("task_id", "state", "reason"),
    [
        ("fails_False", "failed", "is in state failed"),
        ("fails_True", "failed", "is in state failed"),
        ("may_fail", "success", ""),
        ("unwatched", "success", ""),
        ("list_conf", "failed", "Pass a dict"),
        ("unknown", "failed", "Did you mean 'child'?"),
        ("to_paused", "failed", "headwater dags unpause paused"),
        ("exists", "failed", "already exists"),
        ("same_date", "skipped", "already exists"),
    ],
)
def test_the_task_ends(run, task_id, state, reason):
    assert run.state(task_id) == state
    assert reason in run.reason(task_id)


def test_a_reset_runs_the_same_run_again(run):
    assert run.state("reset") == "success"
    assert run.project.run_states("again") == ["success"]
    assert Played(run.project, "again").tries("work") == 2


def test_airflow_3_can_leave_the_logical_date_out(run):
    assert runs_of(run.project, "undated", "logical_date") == [(None,), (None,)]


@pytest.mark.parametrize("task_id", ["subclass", "nested"])
def test_code_after_the_wait_still_runs(run, task_id):
    assert run.result(task_id) == "after the wait"


def test_airflow_2_starts_dated_manual_runs(shared):
    run = Played.start(shared, "parent_2").finish()

    assert run.xcom("dated", "trigger_run_id") == "manual__2024-05-01T02:00:00+02:00"
    assert run.xcom("dated", "trigger_logical_date_iso") == "2024-05-01T02:00:00+02:00"
    assert runs_of(shared, "from_2", "run_type, logical_date IS NULL") == [("manual", 0)] * 2


def test_waiting_holds_no_process_and_ends_with_the_child(shared):
    run = Played.start(shared, "patient")
    shared.wait_for(lambda: run.state("wait_False") == run.state("wait_True") == "deferred")

    (shared.out / "held").touch()

    shared.wait_for_runs("patient", "success")


def test_runs_past_the_childs_limit_queue(shared):
    Played.start(shared, "five").finish()
    # The triggers run at once, so the order of their dates need not be that of the runs' ids.
    shared.wait_for(
        lambda: sorted(shared.run_states("limited")) == ["queued"] * 3 + ["running"] * 2
    )

    (shared.out / "limited").touch()

    shared.wait_for_runs("limited", *["success"] * 5)
