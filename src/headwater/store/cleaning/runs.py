"""Old runs, and all that belongs to them."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.runs import Run
from headwater.model.waits import DagWait
from headwater.rules.listening import CLEANED
from headwater.rules.retention import RunMark, Sought
from headwater.store.database import Transaction, in_batches
from headwater.store.prepared import Prepared
from headwater.store.retention import Retention, tables_with
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import (
    asset_event,
    assignment,
    callback,
    dag_run,
    delivery,
    log,
    lull,
    nudge,
    run_gate,
    run_parent,
    stored_state,
    task_instance,
    xcom,
)
from headwater.store.tasks import get_deferral

_R, _T, _D, _E = dag_run.c, task_instance.c, delivery.c, asset_event.c
_UNFINISHED = ("queued", "running")
_FROM_DATE = sa.select(_R.id).where(
    _R.dag_id == sa.bindparam("dag_id"), _R.logical_date >= sa.bindparam("earliest")
)
_SOUGHT = Prepared(_FROM_DATE)
_SOUGHT_UNTIL = Prepared(_FROM_DATE.where(_R.logical_date <= sa.bindparam("latest")))


def is_old(run: sa.FromClause, before: datetime) -> sa.ColumnElement[bool]:
    ended = sa.func.coalesce(run.c.end_date, run.c.queued_at)
    return sa.and_(run.c.state.not_in(_UNFINISHED), ended < before)


def marks_of(tx: Transaction, dag_id: str, before: datetime) -> list[RunMark]:
    """In order of date."""
    query = sa.select(*_R[*RunMark._fields[:-1]], is_old(dag_run, before))
    query = query.where(_R.dag_id == dag_id).order_by(_R.order_date, _R.id)
    return [RunMark(*row) for row in tx.execute(query)]


def run_names(tx: Transaction, dag_id: str) -> Sequence[str]:
    return tx.execute(sa.select(_R.run_id).where(_R.dag_id == dag_id)).scalars().all()


def unfinished_runs(tx: Transaction) -> set[int]:
    return set(tx.execute(sa.select(_R.id).where(_R.state.in_(_UNFINISHED))).scalars())


def _held() -> "sa.CompoundSelect[Any]":
    """The runs that work in progress names."""
    busy = sa.select(_R.id).where(_R.state.in_(_UNFINISHED)).correlate(None)
    filling = sa.select(_R.dag_id, _R.backfill_id).where(_R.state.in_(_UNFINISHED))
    return sa.union(
        sa.select(callback.c.dag_run_id),
        sa.select(assignment.c.dag_run_id),
        sa.select(run_gate.c.dag_run_id),
        sa.select(run_gate.c.after_run_id),
        sa.select(nudge.c.dag_run_id).where(nudge.c.dag_run_id.is_not(None)),
        sa.select(run_parent.c.dag_run_id).where(run_parent.c.parent_run_id.in_(busy)),
        sa.select(run_parent.c.parent_run_id).where(run_parent.c.dag_run_id.in_(busy)),
        sa.select(_R.id)
        .where(
            sa.tuple_(_R.dag_id, _R.backfill_id).in_(
                filling.where(_R.backfill_id.is_not(None)).correlate(None)
            )
        )
        .correlate(None),
    )


def held_runs(tx: Transaction) -> set[int]:
    return set(tx.execute(_held()).scalars())


def runs_of_waiting_values(tx: Transaction) -> set[int]:
    """A pending delivery of a value that has had a run is corrected with that run's events."""
    waiting = sa.select(_D.dag_id, _D.key).where(_D.state == "pending", _D.key.is_not(None))
    query = sa.select(_D.dag_run_id).where(
        sa.tuple_(_D.dag_id, _D.key).in_(waiting.correlate(None)), _D.state == "consumed"
    )
    return set(tx.execute(query).scalars())


def last_pushers(tx: Transaction, dag_id: str, task_ids: Collection[str]) -> set[int]:
    """For each task, the newest run with an XCom of it, which `include_prior_dates` finds."""
    pushed = sa.exists().where(xcom.c.task_instance_id == _T.id)
    newest_first = _R.order_date.desc(), _R.id.desc()
    place = sa.func.row_number().over(partition_by=_T.task_id, order_by=newest_first)
    ranked = sa.select(_R.id, _T.task_id, place.label("place")).join_from(dag_run, task_instance)
    found = ranked.where(_R.dag_id == dag_id, pushed).subquery()
    rows = tx.execute(sa.select(found.c.id, found.c.task_id).where(found.c.place == 1))
    return {run for run, task_id in rows if task_id in task_ids}


def waits_under_way(tx: Transaction) -> Iterator[DagWait]:
    query = sa.select(_T.id).join(dag_run).where(_R.state.in_(_UNFINISHED), _T.resuming)
    for instance_id in tx.execute(query).scalars().all():
        deferral = get_deferral(tx, instance_id)
        if deferral and isinstance(deferral.wait, DagWait):
            yield deferral.wait


def runs_sought(tx: Transaction, sought: Collection[Sought]) -> Iterator[int]:
    for dag_id, earliest, latest in sought:
        query = _SOUGHT if latest is None else _SOUGHT_UNTIL
        wanted = {"dag_id": dag_id, "earliest": earliest, "latest": latest}
        yield from (row[0] for row in tx.execute(query, wanted))


def count_instances(tx: Transaction, run_ids: Sequence[int]) -> int:
    query = sa.select(sa.func.count()).select_from(task_instance)
    return sum(
        tx.execute(query.where(_T.dag_run_id.in_(some))).scalar_one()
        for some in in_batches(run_ids)
    )


def stored_logs(tx: Transaction) -> dict[str, list[str]]:
    """Their names, by the first two folders in them, which are a run's."""
    found: dict[str, list[str]] = {}
    for name in tx.execute(sa.select(log.c.name).execution_options(yield_per=5000)).scalars():
        found.setdefault("/".join(name.split("/", 2)[:2]), []).append(name)
    return found


def still_removable(tx: Transaction, run_ids: Sequence[int], before: datetime) -> list[Run]:
    """Since it was chosen, one may have been cleared, or had an event replayed or a correction."""
    taker = dag_run.alias()
    in_use = (
        sa.select(_D.id)
        .select_from(asset_event.join(delivery).outerjoin(taker, taker.c.id == _D.dag_run_id))
        .where(_E.source_dag_run_id == _R.id)
        .where(_D.state != "dropped", sa.or_(taker.c.id.is_(None), ~is_old(taker, before)))
    )
    query = sa.select(*RUN_COLUMNS).where(_R.id.in_(run_ids), is_old(dag_run, before))
    corrected = sa.exists().where(
        _D.dag_id == _R.dag_id, _D.key == _R.match_value, _D.state.concat("") == "pending"
    )
    held = held_runs(tx)
    rows = tx.execute(query.where(~in_use.exists(), ~corrected))
    return [run_from(row) for row in rows if row[0] not in held]


def remove_runs(tx: Transaction, runs: Sequence[Run], before: datetime) -> int:
    """Gives how many task instances went with them.

    An event may outlast the run that took it. Its delivery then stays, as a dropped one, so that
    neither a catch-up nor a replay of what was lost brings the event again.
    """
    ids = [run.id for run in runs]
    instances = sa.select(_T.id).where(_T.dag_run_id.in_(ids))
    for table in tables_with(Retention.WITH_INSTANCE):
        tx.execute(table.delete().where(table.c.task_instance_id.in_(instances)))
    state = stored_state.c
    tx.execute(stored_state.delete().where(state.scope == "task", state.owner_id.in_(instances)))
    count = tx.execute(task_instance.delete().where(_T.dag_run_id.in_(ids))).rowcount
    for column in (run_parent.c.dag_run_id, run_parent.c.parent_run_id):
        tx.execute(run_parent.delete().where(column.in_(ids)))
    if values := [{"whose": r.dag_id, "value": r.match_value} for r in runs if r.match_value]:
        same = lull.c.dag_id == sa.bindparam("whose"), lull.c.key == sa.bindparam("value")
        tx.execute(lull.delete().where(*same, lull.c.at < before), values)
    taken = delivery.update().where(_D.dag_run_id.in_(ids))
    tx.execute(taken.values(state="dropped", dag_run_id=None, reason=CLEANED))
    made = asset_event.update().where(_E.source_dag_run_id.in_(ids))
    tx.execute(made.values(source_dag_run_id=None))
    tx.execute(dag_run.delete().where(_R.id.in_(ids)))
    return count


def remove_logs(tx: Transaction, names: Sequence[str]) -> None:
    for some in in_batches(names):
        tx.execute(log.delete().where(log.c.name.in_(some)))
