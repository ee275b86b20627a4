"""What people look through: runs, events and their deliveries, across DAGs."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.events import Delivery, Event
from headwater.model.runs import Run
from headwater.model.states import DeliveryState, RunState, RunType
from headwater.store.database import Transaction, in_batches
from headwater.store.events import EVENT_COLUMNS, EVENT_TABLES, event_from
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import asset_event, dag_run, delivery


class RunFilter(Record, frozen=True):
    """None matches any. Dates are compared with `Run.order_date`, and include the ends."""

    dag_id: str | None = None
    state: RunState | None = None
    earliest: datetime | None = None
    latest: datetime | None = None
    partition_key: str | None = None
    with_backfills: bool = True
    limit: int | None = None


def filter_runs(tx: Transaction, wanted: RunFilter) -> list[Run]:
    """Newest first."""
    column = dag_run.c
    query = sa.select(*RUN_COLUMNS).order_by(column.order_date.desc(), column.id.desc())
    for name in ("dag_id", "state", "partition_key"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(column[name] == str(value))
    if wanted.earliest is not None:
        query = query.where(column.order_date >= wanted.earliest)
    if wanted.latest is not None:
        query = query.where(column.order_date <= wanted.latest)
    if not wanted.with_backfills:
        query = query.where(column.run_type != RunType.BACKFILL.value)
    return [run_from(row) for row in tx.execute(query.limit(wanted.limit))]


def newest_events(
    tx: Transaction, limit: int, asset_id: int | None = None, consumer: str | None = None
) -> list[Event]:
    query = sa.select(*EVENT_COLUMNS).select_from(EVENT_TABLES)
    if asset_id is not None:
        query = query.where(asset_event.c.asset_id == asset_id)
    if consumer is not None:
        sent = sa.select(delivery.c.event_id).where(delivery.c.dag_id == consumer)
        query = query.where(asset_event.c.id.in_(sent))
    query = query.order_by(asset_event.c.id.desc()).limit(limit)
    return [event_from(row) for row in tx.execute(query)]


def deliveries_of(tx: Transaction, events: Sequence[Event]) -> dict[int, list[Delivery]]:
    """By event id."""
    by_id = {event.id: event for event in events}
    found: dict[int, list[Delivery]] = {event.id: [] for event in events}
    query = sa.select(delivery, dag_run.c.run_id).outerjoin(dag_run).order_by(delivery.c.id)
    for batch in in_batches(list(by_id)):
        for row in tx.execute(query.where(delivery.c.event_id.in_(batch))):
            event, state = by_id[row.event_id], DeliveryState(row.state)
            fate = (state, row.route, row.run_id, row.reason, row.created_at)
            found[event.id].append(Delivery(row.id, row.dag_id, event, *fate))
    return found


def last_event_times(tx: Transaction) -> dict[int, datetime]:
    """By asset id."""
    newest = sa.select(sa.func.max(asset_event.c.id)).group_by(asset_event.c.asset_id)
    query = sa.select(asset_event.c.asset_id, asset_event.c.timestamp)
    return {
        row.asset_id: row.timestamp for row in tx.execute(query.where(asset_event.c.id.in_(newest)))
    }
