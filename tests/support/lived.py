"""A store that has been through ten days of most things, on a virtual clock."""

from contextlib import closing
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from headwater import DAG, Asset, AssetAlias, BashOperator
from headwater.model.assets import AssetDefinition
from headwater.model.secrets import Connection, Variable
from headwater.model.states import RunState, TaskState
from headwater.operations import backfill, clear, mark, replay
from headwater.operations.changes import apply_changes
from headwater.operations.lookup import known_dag
from headwater.rules.clearing import Selection
from headwater.rules.clocks import ticks_between
from headwater.store import assets, secrets
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import migrate
from headwater.store.schema import metadata
from tests.support.history import History, dag, daily
from tests.support.stocked import day

KEY = "a key for tests"
ORDERS, COSTS, LATE = "test://shop/orders", "test://shop/costs", "test://shop/late"


def opened(url):
    database = Database(url, Cipher(KEY, Path("unused")))
    migrate(database)
    return closing(database)


def sql(url, statement):
    with opened(url) as database, database.write() as tx:
        result = tx.execute(sa.text(statement))
        return [tuple(row) for row in result] if result.returns_rows else []


def contents(url):
    """Every row of every table, decoded."""
    with opened(url) as database, database.read() as tx:
        return {
            table.name: sorted(map(tuple, tx.execute(table.select())), key=repr)
            for table in metadata.sorted_tables
        }


def start_backfill_of(tx, dag_id, first, last, now):
    dates = day(first), day(last)
    request = backfill.BackfillRequest(dag_id, *dates, reprocess="completed", max_active_runs=1)
    ticks = list(ticks_between(known_dag(tx, dag_id).definition.schedule, *dates))
    backfill.start_backfill(tx, request, backfill.plan_backfill(tx, request, ticks, now), now)


def lived_dags():
    orders, costs, late = Asset(name="orders", uri=ORDERS), Asset(COSTS), Asset(LATE)
    with DAG(
        "slow", schedule=None, max_active_runs=1, max_active_tasks=1, auto_register=False
    ) as slow:
        for name in ("one", "two"):
            BashOperator(task_id=name, bash_command="")
    return [
        daily("orders", orders, task={"retries": 1, "retry_delay": timedelta(minutes=1)}),
        dag("report", [orders], costs),
        dag("by_name", [Asset.ref(name="orders")]),
        dag("by_alias", [AssetAlias("anything")]),
        dag("both", [costs, late]),
        slow,
    ]


class Lived(History):
    """It ends with a run under way, a queued one, and deliveries in every state."""

    def __init__(self):
        super().__init__(lived_dags())

    def steps(self):
        self.cue("orders", "failed", on=2)
        self.cue("slow", takes="30d")
        self.change(self._keep_secrets)
        self.until(3)
        yield "clock runs, a failure and its retry"
        self.post(LATE, aliases=("anything",))
        self.pause("report")
        self.until(5)
        self.unpause("report")
        yield "a pause"
        self.change(self._replay)
        self.wait()
        yield "a replay"
        self.cue("orders", "failed", on=3)
        self.change(lambda tx: clear.clear_run(tx, self.runs("orders")[2], self.now))
        yield "a clear"
        self.wait()
        yield "a failure after a success"
        self.change(self._mark)
        self.wait()
        yield "marks"
        self.change(lambda tx: start_backfill_of(tx, "orders", 1, 4, self.now))
        self.wait()
        yield "a backfill"
        self.post(COSTS)
        self.change(self._rename)
        yield "a new name for an asset with events"
        self.until(10)
        for _ in range(2):
            self.trigger("slow")
        yield "runs under way"

    def _keep_secrets(self, tx):
        secrets.put_variable(tx, Variable("region", "north"))
        secrets.put_connection(tx, Connection("warehouse", "postgres", password="hunter2"))

    def _replay(self, tx):
        plan = replay.plan_replay(tx, replay.ReplayRequest("report", dropped=True))
        assert plan.events
        replay.apply_replay(tx, plan, self.now)

    def _mark(self, tx):
        runs = self.runs("orders")
        marks = mark.plan_task_marks(tx, [runs[3]], Selection(), TaskState.FAILED, self.now)
        apply_changes(tx, [*marks, mark.plan_run_mark(tx, runs[1], RunState.SUCCESS, self.now)])

    def _rename(self, tx):
        assets.declare_asset(tx, AssetDefinition(COSTS, "orders", named=True), self.now)
