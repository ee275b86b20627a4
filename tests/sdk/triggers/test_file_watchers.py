import json
import os

from tests.support.played import Played

WATCHING = """
import os
from airflow.sdk import DAG, Asset, AssetWatcher
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.triggers.file import FileDeleteTrigger, FileTrigger

OUT = os.environ["OUT"]
for name, trigger in [
    ("kept", FileTrigger(OUT + "/*.csv", poke_interval=0.05)),
    ("taken", FileDeleteTrigger(OUT + "/flag", poke_interval=0.05)),
]:
    with DAG(name, schedule=[Asset(name, watchers=[AssetWatcher(name=name, trigger=trigger)])]):
        EmptyOperator(task_id="load")
"""

OWN_OPERATOR = """
from datetime import timedelta
from airflow.sdk import DAG, BaseOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.triggers import external_task, temporal

class Await(BaseOperator):
    def __init__(self, make, **kwargs):
        super().__init__(**kwargs)
        self.make = make

    def execute(self, context):
        self.defer(trigger=self.make(context["logical_date"]), method_name="done")

    def done(self, context, event):
        return event

with DAG("other"):
    EmptyOperator(task_id="a")

with DAG("own"):
    Await(task_id="delta", make=lambda date: temporal.TimeDeltaTrigger(timedelta(seconds=0.1)))
    Await(task_id="workflow", make=lambda date: external_task.WorkflowTrigger(
        "other", logical_dates=[date], external_task_ids=["a"], poke_interval=0.05))
    Await(task_id="dag_state", make=lambda date: external_task.DagStateTrigger(
        "other", ["success"], execution_dates=[date], poll_interval=0.05))
    Await(task_id="task_state", make=lambda date: external_task.TaskStateTrigger(
        "other", [date], date.now("UTC"), task_id="a", poll_interval=0.05))
"""


def announced(project):
    rows = project.sql("SELECT extra FROM asset_event ORDER BY id")
    payloads = [json.loads(extra)["payload"] for (extra,) in rows]
    return [(os.path.basename(each["filepath"]), each["size"]) for each in payloads]


def deliver(project, name, text):
    (project.root / "partial").write_text(text)
    (project.root / "partial").replace(project.out / name)


def test_a_file_that_stays_gives_one_event_per_change_across_restarts(project):
    project.write("watching.py", WATCHING)
    deliver(project, "a.csv", "1")
    server = project.up()
    project.wait_for_runs("kept", "success")
    deliver(project, "a.csv", "12")
    project.wait_for_runs("kept", "success", "success")

    server.kill()
    # As if the crash had come between the event and the watcher's note of it.
    project.sql("DELETE FROM stored_state")
    deliver(project, "b.csv", "123")
    project.up()

    project.wait_for(lambda: ("b.csv", 3) in announced(project))
    assert announced(project) == [("a.csv", 1), ("a.csv", 2), ("b.csv", 3)]


def test_a_deleting_watcher_takes_each_file_and_one_left_by_a_crash(project):
    project.write("watching.py", WATCHING)
    deliver(project, ".flag.taken", "")
    deliver(project, "flag", "")

    project.up()

    project.wait_for_runs("taken", "success", "success")
    project.wait_for(lambda: not os.listdir(project.out))


def test_authors_operators_get_the_payloads_that_airflow_gives(project):
    project.write("own.py", OWN_OPERATOR)
    project.up()
    run = Played.start(project, "own")
    project.cli("dags", "trigger", "other", "--run-id", "awaited", "--logical-date", "2024-03-01")
    run.finish()

    assert run.result("delta").tzinfo is not None
    assert run.result("workflow") == run.result("task_state") == {"status": "success"}
    assert run.result("dag_state")[1]["awaited"] == "success"
