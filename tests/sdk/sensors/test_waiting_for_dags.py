from contextlib import closing

import pytest

from tests.support.played import Played
from tests.support.project import Project

MODES = ("poke", "reschedule", "deferred")

TARGETS = """
from airflow import DAG
from airflow.operators.bash import BashOperator as Bash
from airflow.operators.empty import EmptyOperator as Empty
from airflow.sensors.external_task import ExternalTaskMarker
from airflow.utils.task_group import TaskGroup

with DAG("target", schedule=None):
    Empty(task_id="ok")
    Bash(task_id="bad", bash_command="false") >> Empty(task_id="after_bad")
    Bash(task_id="skip", bash_command="exit 99")
    Bash.partial(task_id="mapped").expand(bash_command=["true", "true"])
    with TaskGroup("good"):
        Empty(task_id="a"), Empty(task_id="b")
    with TaskGroup("mixed"):
        Empty(task_id="a"), Bash(task_id="b", bash_command="false")

with DAG("marking", schedule=None):
    ExternalTaskMarker(task_id="mark", external_dag_id="marked", external_task_id="wait")
"""

WAITERS = """
from datetime import timedelta
from airflow.sdk import DAG
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor as Sensor

MODES = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferred": {"deferrable": True}}
DAY = timedelta(days=1)
BAD = {"external_task_id": "bad", "failed_states": ["failed"]}
OK = {"external_task_id": "ok"}
CASES = {
    "task": OK,
    "templated": {"external_task_id": "{{ 'o' ~ 'k' }}"},
    "one_failed": {"external_task_ids": ["ok", "bad"], "failed_states": ["failed"]},
    "failed_soft": BAD | {"soft_fail": True},
    "failed_never": BAD | {"never_fail": True},
    "allowed": {"external_task_id": "after_bad", "allowed_states": ["upstream_failed"]},
    "skipped": {"external_task_id": "skip", "skipped_states": ["skipped"]},
    "group": {"external_task_group_id": "good"},
    "group_failed": {"external_task_group_id": "mixed", "failed_states": ["failed"]},
    "mapped": {"external_task_id": "mapped"},
    "dag": {"allowed_states": ["failed"]},
    "date_fn": OK | {"execution_date_fn": lambda date, ds: [date] if ds else None},
}
ODD = {
    "delta": OK | {"execution_delta": DAY},
    "no_dates": {"execution_date_fn": lambda date: []},
    "no_dag": {"external_dag_id": "absent", "check_existence": True, "soft_fail": True},
    "no_task": {"external_task_id": "after_bda", "check_existence": True},
    "no_group": {"external_task_group_id": "god", "check_existence": True},
    "timeout": OK | {"timeout": 1, "retries": 1},
    "timeout_soft": OK | {"timeout": 1, "soft_fail": True},
    "silent": BAD | {"execution_delta": DAY, "timeout": 1, "silent_fail": True},
}

def sensors(cases):
    for name, case in cases.items():
        for mode, how in MODES.items():
            arguments = {"external_dag_id": "target", "poke_interval": 600} | case | how
            Sensor(task_id=f"{name}-{mode}", **arguments)

class OwnExecute(Sensor):
    def execute(self, context):
        super().execute(context)
        return "after the wait"

class OwnPoke(Sensor):
    pokes = 0
    def poke(self, context):
        self.pokes += 1
        return super().poke(context) and self.pokes == 3

for dag_id in ("early", "late"):
    with DAG(dag_id, max_active_tasks=64):
        sensors(CASES)
        OwnExecute(task_id="own_execute", external_dag_id="target", **OK)

with DAG("odd", max_active_tasks=64):
    sensors(ODD)
    OwnPoke(task_id="own_poke", external_dag_id="target", poke_interval=0, **ODD["delta"])
    brief = {"external_dag_id": "target", "execution_timeout": timedelta(seconds=2), "timeout": 3}
    Sensor(task_id="cut_short", retries=1, retry_delay=0, **brief)
    Sensor(task_id="not_cut_short", mode="reschedule", **brief)

with DAG("undated"):
    Sensor(task_id="same_date", external_dag_id="target")
    Sensor(task_id="date_fn", external_dag_id="target", **OK,
        execution_date_fn=lambda run_after: run_after.on(2024, 3, 1).start_of("day"))

with DAG("three_days"):
    TriggerDagRunOperator.partial(task_id="start").expand(trigger_dag_id=["marking", "marked"],
        logical_date=["2024-03-01", "2024-03-02", "2024-03-03"])

with DAG("marked"):
    Sensor(task_id="wait", external_dag_id="marking", external_task_id="mark")
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`early` waits before the target's run exists; `late` and `odd` start once it has ended."""
    with closing(Project(tmp_path_factory.mktemp("waiting"))) as project:
        project.write("targets.py", TARGETS)
        project.write("waiters.py", WAITERS)
        project.up()
        early = Played.start(project, "early")
        states = "SELECT DISTINCT state FROM task_instance"
        project.wait_for(lambda: project.sql(states) == [("deferred",)], "every sensor to defer")
        Played.start(project, "target").finish()
        started = [
            early,
            Played.start(project, "late"),
            Played.start(project, "odd", "2024-03-02T00:00:00+00:00"),
            Played.start(project, "undated", None),
        ]
        yield {run.dag_id: run.finish() for run in started}


@pytest.mark.parametrize(
    ("case", "state"),
    [
        ("task", "success"),
        ("templated", "success"),
        ("one_failed", "failed"),
        ("failed_soft", "skipped"),
        ("failed_never", "skipped"),
        ("allowed", "success"),
        ("skipped", "skipped"),
        ("group", "success"),
        ("group_failed", "failed"),
        ("mapped", "success"),
        ("dag", "success"),
        ("date_fn", "success"),
    ],
)
def test_the_result_is_the_same_in_every_mode_whenever_the_target_ends(runs, case, state):
    found = [runs[when].state(f"{case}-{mode}") for when in ("early", "late") for mode in MODES]
    assert found == [state] * 6


@pytest.mark.parametrize(
    ("case", "state", "reason"),
    [
        ("delta", "success", ""),
        ("no_dates", "success", ""),
        ("no_dag", "failed", "DAG 'absent' is not known"),
        ("no_task", "failed", "Did you mean 'after_bad'?"),
        ("no_group", "failed", "Did you mean 'good'?"),
        ("timeout", "failed", "timed out after 1 s"),
        ("timeout_soft", "skipped", "timed out after 1 s"),
        ("silent", "failed", "timed out after 1 s"),
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_dates_existence_and_time_outs_hold_in_every_mode(runs, mode, case, state, reason):
    task_id, run = f"{case}-{mode}", runs["odd"]
    assert (run.state(task_id), run.tries(task_id)) == (state, 1)
    assert reason in run.reason(task_id)


def test_the_log_names_the_date_sought_and_the_nearest_runs(runs):
    log = runs["odd"].log("timeout-poke")
    assert "no run with logical date 2024-03-02T00:00:00+00:00" in log
    assert "The nearest: 2024-03-01T00:00:00+00:00 (failed)" in log


def test_the_matched_runs_are_pushed(runs):
    [(run_id,)] = runs["early"].project.sql("SELECT run_id FROM dag_run WHERE dag_id = 'target'")
    assert runs["early"].xcom("task-poke", "external_run_ids") == [run_id]


def test_execution_timeout_is_retried_and_spares_a_rescheduled_wait(runs):
    assert runs["odd"].tries("cut_short") == 2
    assert "timed out after 3 s" in runs["odd"].reason("not_cut_short")


def test_a_subclasss_own_code_runs(runs):
    assert runs["early"].result("own_execute") == "after the wait"
    assert runs["odd"].state("own_poke") == "success"


def test_a_run_with_no_logical_date_needs_a_date_function(runs):
    run = runs["undated"]
    assert (run.state("same_date"), run.state("date_fn")) == ("failed", "success")
    assert "Give it an execution_date_fn" in run.reason("same_date")


def test_a_recursive_clear_reaches_the_marked_task_on_each_date(runs):
    project = runs["early"].project
    Played.start(project, "three_days")
    project.wait_for_runs("marked", *["success"] * 3)

    project.cli("tasks", "clear", "marking", "--downstream", "--yes")

    query = "SELECT state, try_number FROM task_instance WHERE task_id = 'wait'"
    project.wait_for(lambda: project.sql(query) == [("success", 2)] * 3, "three second tries")
