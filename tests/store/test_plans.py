"""The scheduler's statements use indexes, so their work does not grow with the store."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from bench.past import add_past
from headwater.executors.local import LocalExecutor
from headwater.operations.answers import answer
from headwater.operations.events import post_event
from headwater.operations.lookup import require_asset
from headwater.scheduler.loop import Scheduler
from headwater.store.schema import metadata
from tests.support.executor import settings_for
from tests.support.plans import Recorder
from tests.support.project import wait_for

LIVE = {"nudge", "lease", "process", "slot_pool", "callback", "run_gate"}
LIVE |= {"worker", "assignment", "broker"}
"""Their rows go when they have been dealt with, or are few."""
CATALOG = {"dag", "dag_file", "asset_policy", "asset_freshness", "variable", "connection"}
"""A start reads these whole, once."""
DAGS = """
import datetime
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, AssetAlias, Variable, task

Variable.get("size", 1)
raw, made, other = Asset("t://raw"), Asset("t://made", freshness="1d"), Asset("t://other")

with DAG("maker", schedule=[raw], on_success_callback=print):
    @task(depends_on_past=True)
    def parts():
        return [1, 2]

    @task(retries=1, retry_delay=datetime.timedelta(0))
    def double(part, ti=None):
        assert ti.try_number > 1 or part == 1
        return 2 * part

    @task(inlets=[raw], outlets=[made, other, AssetAlias("both")])
    def make(values, inlet_events=None, outlet_events=None):
        outlet_events[AssetAlias("both")].add(other, {"sum": sum(values)})
        return inlet_events[raw][-1].extra

    make(double.expand(part=parts()))

with DAG("taker", schedule=made & (other | AssetAlias("both"))):
    @task
    def take(triggering_asset_events=None):
        return len(triggering_asset_events[made])

    take() >> TriggerDagRunOperator(task_id="call", trigger_dag_id="called")

with DAG("called"):
    task(lambda: None, task_id="last")()

with DAG("clocked", schedule="@daily", start_date=datetime.datetime(2024, 1, 1)):
    task(lambda: None, task_id="tick")()
"""


class Plant:
    """A real scheduler and real tasks, stepped by the test."""

    def __init__(self, database, root):
        (root / "dags").mkdir()
        (root / "dags" / "all.py").write_text(DAGS)
        self.database, self.recorder = database, Recorder(database)
        self._settings = settings_for(root, unpause=True)

    @contextmanager
    def started(self):
        executor = LocalExecutor(self._settings, watch=True)
        self._ended = []
        self._scheduler = Scheduler(
            self._settings, self.database, executor, answer, self._hear, poll_seconds=0.05
        )
        with closing(self._scheduler):
            self._step_until(lambda: self._scheduler.is_loaded)
            yield

    def lap(self):
        self._ended.clear()
        with self.database.write() as tx:
            post_event(tx, require_asset(tx, "t://raw"), {}, datetime.now(UTC))
        self._step_until(lambda: {"maker", "taker", "called"} <= set(self._ended))

    def scans_beyond(self, allowed):
        growing = metadata.tables.keys() - allowed
        found = [each for each in self.recorder.full_scans() if each[0] in growing]
        print(*found, sep="\n")
        return found

    def _hear(self, happening):
        if type(happening).__name__ == "RunEnded":
            assert happening.run.state == "success"
            self._ended.append(happening.run.dag_id)

    def _step_until(self, condition):
        def is_done():
            self._scheduler.step()
            return condition() and self._scheduler.is_idle

        wait_for(is_done, lambda: f"more than {self._ended}", pause_seconds=0)


@pytest.fixture
def plant(database, tmp_path):
    return Plant(database, tmp_path)


def test_no_statement_of_a_start_a_post_or_a_hand_off_scans_a_table_that_grows(plant):
    with plant.started():
        assert plant.scans_beyond(LIVE | CATALOG) == []
        plant.lap()
        assert plant.scans_beyond(LIVE) == []
    with plant.database.write() as tx:
        add_past(tx.connection, "", runs=300, events_per_outlet=1)
    plant.recorder.statements.clear()
    with plant.started():
        assert plant.scans_beyond(LIVE | CATALOG) == []
        plant.lap()
        assert len(plant.recorder.statements) > 30
        assert plant.scans_beyond(LIVE) == []


def test_a_scan_is_noticed(plant):
    with plant.database.read() as tx:
        tx.execute(sa.text("SELECT id FROM dag_run WHERE run_id = 'second in its index'"))
        tx.execute(sa.text("SELECT id FROM delivery WHERE reason = 'in no index'"))
        tx.execute(sa.text("SELECT id FROM asset WHERE uri = 'indexed'"))
    assert [table for table, _ in plant.scans_beyond(set())] == ["dag_run", "delivery"]


@pytest.mark.parametrize("db_url", [None])
def test_a_dags_own_long_past_adds_no_work(plant):
    """A search by `dag_id` alone is no full scan, and would still read all of the DAG's runs."""

    def steps():
        before = plant.recorder.steps
        with plant.started():
            plant.lap()
        return plant.recorder.steps - before

    short = steps()
    with plant.database.write() as tx:
        add_past(tx.connection, "", runs=2000, events_per_outlet=1)
    assert steps() < 2 * short
