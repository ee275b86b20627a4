"""A project whose tasks leave evidence, with the verbs that the end-to-end tests are written in."""

import json
import shutil
from pathlib import Path

from click.testing import CliRunner

from headwater.cli.main import main
from tests.support.project import Project

DAGS = Path(__file__).parents[1] / "end_to_end" / "dags"
_EVENTS = """
    SELECT e.source_dag_id, e.source_task_id, e.source_run_id
    FROM dataset_event e JOIN dataset d ON d.id = e.dataset_id
    WHERE d.uri = :uri ORDER BY e.timestamp, e.id
"""
_BARRIER = """
    from airflow.sdk import DAG, Asset
    from airflow.providers.standard.operators.python import PythonOperator
    from evidence import consume

    with DAG("barrier_3", schedule=[Asset("test://barrier_3/a")]):
        PythonOperator(task_id="consume", python_callable=consume)
"""
_HEAD = """\
import datetime
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset
from evidence import consume, note, wait_while_held

def step(task_id, body=consume, **more):
    return PythonOperator(task_id=task_id, python_callable=body, **more)

"""


class Stage(Project):
    """An event's label, such as "a1", begins with the letter of its asset."""

    def with_scenarios(self):
        shutil.copytree(DAGS, self.dags, dirs_exist_ok=True)
        return self

    def with_no_scenarios(self):
        shutil.copy(DAGS / "evidence.py", self.dags)
        self.write("barrier.py", _BARRIER)
        return self

    def start(self, *flags, **more):
        self.server = self.up(*flags, **more)
        return self.server

    def write_dag(self, dag_id, tasks="step('consume')", schedule="[a]", more="", before=""):
        """A file of one DAG in Airflow 3's spellings, with assets `a` and `b` of its own."""
        return self.write(
            f"{dag_id}.py",
            f"{_HEAD}{before}\n"
            f"a, b = Asset('test://{dag_id}/a'), Asset('test://{dag_id}/b')\n"
            f"with DAG({dag_id!r}, schedule={schedule}, {more}):\n    {tasks}\n",
        )

    def command(self, *arguments, code=0):
        """What a command prints with --json. It runs in this process, which spares its imports."""
        place = {name: self.env.get(name) for name in ("HEADWATER_HOME", "HEADWATER_DB")}
        result = CliRunner().invoke(main, [*arguments, "--json"], env=place, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout)

    def trigger(self, dag_id):
        return self.command("dags", "trigger", dag_id)["run_id"]

    def pause(self, dag_id):
        self.command("dags", "pause", dag_id)

    def unpause(self, dag_id):
        self.command("dags", "unpause", dag_id)

    def clear(self, dag_id, task_id, run_id):
        self.command("tasks", "clear", dag_id, task_id, "--run-id", run_id, "-y")

    def mark_success(self, dag_id, task_id, run_id):
        self.command("tasks", "mark", "success", dag_id, task_id, "--run-id", run_id, "-y")

    def post(self, dag_id, labels):
        for label in labels.split():
            self.server.post(f"test://{dag_id}/{label[0]}", {"label": label})

    def hold(self, dag_id):
        """The DAG's tasks note what they were given, and then wait to be released."""
        (self.out / f"{dag_id}.hold").touch()

    def release(self, dag_id):
        (self.out / f"{dag_id}.hold").unlink()

    def notes(self, dag_id):
        path = self.out / f"{dag_id}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for_notes(self, dag_id, count):
        self.wait_for(
            lambda: len(self.notes(dag_id)) >= count,
            lambda: f"{count} tasks of {dag_id}, not {self.notes(dag_id)}",
        )
        return self.notes(dag_id)

    def batches(self, dag_id):
        """The labels that each attempt was given, such as ["a1 b2", "a3"]."""
        notes = self.notes(dag_id)
        return [" ".join(event["extra"]["label"] for event in note["events"]) for note in notes]

    def events(self, uri):
        return self.sql(_EVENTS, uri=uri)

    def sync(self):
        """Returns once the scheduler has acted on all that came before: proof of an absence."""
        count = len(self.notes("barrier_3"))
        self.post("barrier_3", "a")
        self.wait_for_notes("barrier_3", count + 1)

    def settle(self, dag_id):
        """Until the DAG has no run under way, and is due none."""
        while True:
            self.wait_for(lambda: self._is_idle(dag_id), f"{dag_id} to be idle")
            before = self.run_states(dag_id)
            self.sync()
            if self.run_states(dag_id) == before and self._is_idle(dag_id):
                return

    def _is_idle(self, dag_id):
        return {"queued", "running"}.isdisjoint(self.run_states(dag_id))

    def play(self, dag_id, labels):
        """Post each event to an idle consumer, and give its batches."""
        for label in labels.split():
            self.post(dag_id, label)
            self.settle(dag_id)
        return self.batches(dag_id)

    def status(self, dag_id):
        rows = self.sql("SELECT status FROM dag WHERE dag_id = :d", d=dag_id)
        return rows[0][0] if rows else None

    def wait_for_status(self, dag_id, status):
        self.wait_for(lambda: self.status(dag_id) == status, f"{dag_id} to be {status}")

    def log(self, dag_id, task_id, *flags):
        return self.cli("tasks", "logs", dag_id, task_id, *flags).stdout
