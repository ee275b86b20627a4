"""Counts for a monitor. Each goes by an index, so none grows with the length of history."""

import sqlalchemy as sa

from headwater.model.metrics import Backlog
from headwater.model.states import RunState, TaskState
from headwater.store.database import Transaction
from headwater.store.schema import asset_event, asset_link, dag, dag_run, delivery, task_instance


def count_events(tx: Transaction) -> int:
    """The highest id, which only ever rises, and so serves as a counter."""
    return tx.execute(sa.select(sa.func.max(asset_event.c.id))).scalar() or 0


def list_backlogs(tx: Transaction) -> list[Backlog]:
    """Of every DAG that listens for events, or has some waiting."""
    pending = (delivery.c.dag_id == dag.c.dag_id, delivery.c.state == "pending")
    count = sa.select(sa.func.count()).where(*pending).scalar_subquery()
    oldest = sa.select(delivery.c.created_at).where(*pending).order_by(delivery.c.id).limit(1)
    listens = sa.exists().where(
        asset_link.c.dag_id == dag.c.dag_id, asset_link.c.role == "schedule"
    )
    query = sa.select(dag.c.dag_id, count, oldest.scalar_subquery())
    return [Backlog(*row) for row in tx.execute(query.where(listens | sa.exists().where(*pending)))]


def count_unfinished_runs(tx: Transaction) -> dict[str, int]:
    states = [RunState.QUEUED.value, RunState.RUNNING.value]
    query = sa.select(dag_run.c.state, sa.func.count()).where(dag_run.c.state.in_(states))
    found = dict(tx.execute(query.group_by(dag_run.c.state)).all())
    return dict.fromkeys(states, 0) | found


def count_tasks_of_running_runs(tx: Transaction, states: list[TaskState]) -> dict[str, int]:
    state, names = task_instance.c.state, [each.value for each in states]
    query = sa.select(state, sa.func.count()).select_from(dag_run.join(task_instance))
    query = query.where(dag_run.c.state == RunState.RUNNING.value, state.in_(names))
    return dict.fromkeys(names, 0) | dict(tx.execute(query.group_by(state)).all())


def count_dags(tx: Transaction) -> dict[str, int]:
    """By status, with those that are loaded and paused apart."""
    status = sa.case((dag.c.is_paused & (dag.c.status == "loaded"), "paused"), else_=dag.c.status)
    each = sa.select(status.label("status")).subquery()
    query = sa.select(each.c.status, sa.func.count()).group_by(each.c.status)
    return dict(tx.execute(query).all())
