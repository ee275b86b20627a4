"""Queued runs that may start only once certain other runs have succeeded, as in a cascade."""

from collections.abc import Collection

import sqlalchemy as sa

from headwater.model.runs import Run
from headwater.store.database import Transaction
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import dag_run, run_gate


def gate_run(tx: Transaction, dag_run_id: int, after_run_ids: Collection[int]) -> None:
    """Replace what the run waits for. The caller leaves a nudge for the run."""
    tx.execute(run_gate.delete().where(run_gate.c.dag_run_id == dag_run_id))
    if after_run_ids:
        rows = [{"dag_run_id": dag_run_id, "after_run_id": each} for each in set(after_run_ids)]
        tx.execute(run_gate.insert(), rows)


def awaited_runs(tx: Transaction, dag_run_id: int) -> list[Run]:
    """Those that have yet to succeed."""
    query = sa.select(*RUN_COLUMNS).join(run_gate, run_gate.c.after_run_id == dag_run.c.id)
    query = query.where(run_gate.c.dag_run_id == dag_run_id, dag_run.c.state != "success")
    return [run_from(row) for row in tx.execute(query.order_by(dag_run.c.id))]


def gated_dags(tx: Transaction) -> dict[int, set[str]]:
    """By the id of a run that is waited for, the DAGs of the runs that wait."""
    query = sa.select(run_gate.c.after_run_id, dag_run.c.dag_id)
    followers: dict[int, set[str]] = {}
    for after_run_id, dag_id in tx.execute(
        query.join(dag_run, run_gate.c.dag_run_id == dag_run.c.id)
    ):
        followers.setdefault(after_run_id, set()).add(dag_id)
    return followers
