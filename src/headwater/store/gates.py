"""Queued runs that may start only once certain other runs have succeeded, as in a cascade.

A gate also names the assets that it stands for. While it lasts, the awaited run's events on them
start no new run of the waiting run's DAG.
"""

from collections.abc import Collection

import sqlalchemy as sa

from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.rules.gathering import pointers_of
from headwater.store.database import Transaction
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import dag_run, run_gate

_FOLLOWERS = (
    sa.select(dag_run.c.dag_id, run_gate.c.assets)
    .join_from(run_gate, dag_run, run_gate.c.dag_run_id == dag_run.c.id)
    .where(run_gate.c.after_run_id == sa.bindparam("after"), dag_run.c.state == "queued")
)


def gate_run(tx: Transaction, dag_run_id: int, after_run_id: int, assets: Collection[str]) -> None:
    """`assets` are URIs, names or aliases. The caller leaves a nudge for the run."""
    key = {"dag_run_id": dag_run_id, "after_run_id": after_run_id}
    known = tx.execute(sa.select(run_gate.c.assets).filter_by(**key)).scalar() or ()
    tx.upsert(run_gate, {**key, "assets": tuple(sorted({*known, *assets}))})


def lift_gates(tx: Transaction, dag_run_id: int) -> None:
    tx.execute(run_gate.delete().where(run_gate.c.dag_run_id == dag_run_id))


def awaited_runs(tx: Transaction, dag_run_id: int) -> list[Run]:
    """Those that have yet to succeed."""
    query = sa.select(*RUN_COLUMNS).join(run_gate, run_gate.c.after_run_id == dag_run.c.id)
    query = query.where(run_gate.c.dag_run_id == dag_run_id, dag_run.c.state != "success")
    return [run_from(row) for row in tx.execute(query.order_by(dag_run.c.id))]


def gated_dags(tx: Transaction) -> dict[int, set[str]]:
    """By the id of a run that is waited for, the DAGs of the runs that wait."""
    waiting = sa.select(dag_run.c.dag_id).where(dag_run.c.id == run_gate.c.dag_run_id)
    query = sa.select(run_gate.c.after_run_id, waiting.scalar_subquery())
    followers: dict[int, set[str]] = {}
    for after_run_id, dag_id in tx.execute(query):
        followers.setdefault(after_run_id, set()).add(dag_id)
    return followers


def may_be_awaited(run: Run) -> bool:
    """A cascade begins with a clear or a backfill, which spares other runs' events a query."""
    return run.clear_number > 0 or run.backfill_id is not None


def dags_rerunning_for(tx: Transaction, event: Event) -> set[str]:
    """The DAGs with a run that already waits to work on what the event announces."""
    if event.source_run is None or not may_be_awaited(event.source_run):
        return set()
    names = {pointer.value for pointer in pointers_of(event)}
    rows = tx.execute(_FOLLOWERS, {"after": event.source_run.id})
    return {dag_id for dag_id, assets in rows if not names.isdisjoint(assets)}
