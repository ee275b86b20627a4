"""Pages of history. Each begins at an id, so that the last page costs what the first does."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.model.states import RunState, TaskState
from headwater.store.database import Transaction
from headwater.store.events import EVENT_COLUMNS, EVENT_TABLES, event_from
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import asset_event, dag_run, delivery, task_instance

_R, _E, _T = dag_run.c, asset_event.c, task_instance.c
_EVENTS = sa.select(*EVENT_COLUMNS).select_from(EVENT_TABLES)


class DayCount(Record, frozen=True):
    events: int
    warned: bool
    """A check warned of the day's newest event."""


def events_before(
    tx: Transaction,
    before_id: int | None,
    limit: int,
    asset_id: int | None = None,
    data_date: date | None = None,
) -> list[Event]:
    """Newest first."""
    query = _EVENTS if before_id is None else _EVENTS.where(_E.id < before_id)
    if asset_id is not None:
        query = query.where(_E.asset_id == asset_id)
    if data_date is not None:
        query = query.where(_E.data_date == data_date)
    return [event_from(row) for row in tx.execute(query.order_by(_E.id.desc()).limit(limit))]


def events_taken(
    tx: Transaction, dag_run_id: int, before_id: int | None, limit: int
) -> list[Event]:
    """A run's triggering events, newest first."""
    taken = sa.select(delivery.c.event_id).where(delivery.c.dag_run_id == dag_run_id)
    query = _EVENTS.where(_E.id.in_(taken))
    if before_id is not None:
        query = query.where(_E.id < before_id)
    return [event_from(row) for row in tx.execute(query.order_by(_E.id.desc()).limit(limit))]


def runs_before(
    tx: Transaction, before_id: int | None, limit: int, state: RunState | None = None
) -> list[Run]:
    """Of every DAG, the last made first."""
    ids = sa.select(_R.id).order_by(_R.id.desc()).limit(limit)
    if before_id is not None:
        ids = ids.where(_R.id < before_id)
    if state is RunState.SUCCESS:
        # Most runs succeed, so walking back by id beats sorting the index of states.
        ids = ids.where(_R.state.not_in([each.value for each in RunState if each is not state]))
    elif state is not None:
        ids = ids.where(_R.state == state.value)
    query = sa.select(*RUN_COLUMNS).where(_R.id.in_(ids.correlate(None))).order_by(_R.id.desc())
    return [run_from(row) for row in tx.execute(query)]


def runs_of_dag_before(
    tx: Transaction, dag_id: str, before: Run | None, limit: int, state: RunState | None = None
) -> list[Run]:
    """By date, newest first."""
    query = sa.select(*RUN_COLUMNS).where(_R.dag_id == dag_id)
    if before is not None:
        query = query.where(_R.order_date <= before.order_date)
        query = query.where(sa.or_(_R.order_date < before.order_date, _R.id < before.id))
    if state is not None:
        query = query.where(_R.state == state.value)
    query = query.order_by(_R.order_date.desc(), _R.id.desc()).limit(limit)
    return [run_from(row) for row in tx.execute(query)]


def count_states(
    tx: Transaction, dag_run_ids: Collection[int], task_ids: Collection[str]
) -> dict[tuple[int, str], Counter[TaskState]]:
    """By run and task. A mapped or looped task has many instances."""
    which = (_T.dag_run_id, _T.task_id, _T.state)
    query = sa.select(*which, sa.func.count()).group_by(*which)
    query = query.where(_T.dag_run_id.in_(dag_run_ids), _T.task_id.in_(task_ids))
    counts: dict[tuple[int, str], Counter[TaskState]] = defaultdict(Counter)
    for dag_run_id, task_id, state, count in tx.execute(query):
        counts[dag_run_id, task_id][TaskState(state or "none")] = count
    return dict(counts)


def data_date_span(tx: Transaction, asset_id: int) -> tuple[date, date] | None:
    dates = sa.select(_E.data_date).where(_E.asset_id == asset_id, _E.data_date.is_not(None))
    first = tx.execute(dates.order_by(_E.data_date).limit(1)).scalar()
    if first is None:
        return None
    return first, tx.execute(dates.order_by(_E.data_date.desc()).limit(1)).scalar_one()


def count_days(tx: Transaction, asset_id: int, first: date, last: date) -> dict[date, DayCount]:
    days = (
        sa.select(sa.func.max(_E.id).label("newest"), sa.func.count().label("events"))
        .where(_E.asset_id == asset_id, _E.data_date.between(first, last))
        .group_by(_E.data_date)
        .subquery()
    )
    query = sa.select(_E.data_date, days.c.events, _E.warnings).join(days, days.c.newest == _E.id)
    return {day: DayCount(count, bool(warnings)) for day, count, warnings in tx.execute(query)}
