"""A real store, stocked with definitions by hand, and the CLI run on it in this process."""

import json
import os
from datetime import UTC, datetime

from click.testing import CliRunner
from msgspec.structs import replace

from headwater.app.stores import open_store
from headwater.cli.main import main
from headwater.model.runs import Dag
from headwater.model.states import RunState, TaskState
from headwater.project.settings import load_settings
from headwater.store import assets, dags, runs, tasks


def day(number, hour=0):
    return datetime(2024, 3, number, hour, tzinfo=UTC)


def isolate(monkeypatch, folder):
    """Work in `folder`, with none of the developer's own settings."""
    monkeypatch.chdir(folder)
    for name in list(os.environ):
        if name.startswith(("HEADWATER_", "AIRFLOW")):
            monkeypatch.delenv(name)


def invoke(*arguments, status=0, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def invoke_json(*arguments, **options):
    return json.loads(invoke(*arguments, "--json", **options).stdout)


def refusal(*arguments, status=1):
    result = invoke(*arguments, status=status)
    assert result.stdout == ""
    return " ".join(result.stderr.split())


class StockedStore:
    """The default home's store, in the working folder."""

    def __init__(self):
        self.settings = load_settings(None)
        self.database = open_store(self.settings, create=True)

    def add(self, definition, paused=False):
        with self.database.write() as tx:
            version = dags.keep_version(tx, definition, dags.keep_source(tx, ""), day(1))
            dags.register_dag(
                tx, Dag(definition.dag_id, definition.file, version, paused), definition
            )
            for asset in definition.assets:
                assets.declare_asset(tx, asset, day(1))
            assets.link_dag(tx, definition)

    def finish(self, dag_id, date, **states):
        """A finished run with this logical date. Tasks succeed unless `states` says otherwise."""
        run_id = invoke_json("dags", "trigger", dag_id, "-l", date.isoformat())["run_id"]
        with self.database.write() as tx:
            run = runs.find_run(tx, dag_id, run_id)
            for old in tasks.list_instances(tx, run.id):
                state = TaskState(states.get(old.task_id, "success"))
                tasks.move_instances(tx, [(old, replace(old, state=state, try_number=1))])
            state = RunState.FAILED if "failed" in states.values() else RunState.SUCCESS
            ended = replace(run, state=state, start_date=date, end_date=date)
            runs.move_run(tx, run, ended)
        return ended

    def states(self, dag_id, date):
        rows = invoke_json("tasks", "states-for-dag-run", dag_id, date.isoformat())
        return {row["task_id"]: row["state"] for row in rows}
