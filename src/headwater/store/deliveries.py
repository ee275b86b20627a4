"""Deliveries: each is pending, consumed by one run, or dropped with a reason."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.errors import ConflictError
from headwater.model.events import Delivery, Event, PendingInput
from headwater.model.partitions import Route
from headwater.store.database import Transaction
from headwater.store.events import EVENT_COLUMNS, EVENT_TABLES, event_from
from headwater.store.schema import asset, asset_event, delivery

_C = delivery.c
_WITH_EVENTS = EVENT_TABLES.join(delivery, _C.event_id == asset_event.c.id)
_IS_PENDING = sa.and_(_C.dag_id == sa.bindparam("dag_id"), _C.state == "pending")
_PENDING = (
    sa.select(_C.id, _C.route, *EVENT_COLUMNS)
    .select_from(_WITH_EVENTS)
    .where(_IS_PENDING)
    .order_by(_C.id)
)
_OLDEST_PENDING = _PENDING.limit(sa.bindparam("limit"))
_INPUT = (asset.c.uri, asset.c.name, asset_event.c.source_aliases)
_INPUTS = (
    sa.select(*_INPUT, sa.func.count())
    .add_columns(sa.func.min(asset_event.c.timestamp), sa.func.max(asset_event.c.timestamp))
    .select_from(delivery.join(asset_event).join(asset))
    .where(_IS_PENDING)
    .group_by(*_INPUT)
    .order_by(asset.c.uri)
)
_SETTLE = delivery.update().where(_C.id == sa.bindparam("which"), _C.state == "pending")
_CONSUMED = (
    sa.select(*EVENT_COLUMNS)
    .select_from(_WITH_EVENTS)
    .where(_C.dag_run_id == sa.bindparam("dag_run_id"))
    .order_by(asset_event.c.id)
)


def pending_inputs(tx: Transaction, dag_id: str) -> list[PendingInput]:
    return [PendingInput(*row) for row in tx.execute(_INPUTS, {"dag_id": dag_id})]


def pending_deliveries(tx: Transaction, dag_id: str, limit: int | None = None) -> list[Delivery]:
    """Oldest first."""
    query = _PENDING if limit is None else _OLDEST_PENDING
    return [
        Delivery(row[0], dag_id, event_from(row[2:]), route=row[1])
        for row in tx.execute(query, {"dag_id": dag_id, "limit": limit})
    ]


def _change_pending(tx: Transaction, ids: Sequence[int], **values: Any) -> None:
    if ids and tx.execute(_SETTLE, [{"which": i, **values} for i in ids]).rowcount != len(ids):
        raise ConflictError("A delivery that was taken to be pending is not.")


def consume_deliveries(tx: Transaction, ids: Sequence[int], dag_run_id: int, now: datetime) -> None:
    _change_pending(tx, ids, state="consumed", dag_run_id=dag_run_id, settled_at=now)


def drop_deliveries(tx: Transaction, ids: Sequence[int], reason: str, now: datetime) -> None:
    _change_pending(tx, ids, state="dropped", reason=reason, settled_at=now)


def route_delivery(tx: Transaction, pending: Delivery, routes: Sequence[Route]) -> None:
    """Give it the first route; each further route becomes a delivery of its own."""
    first, *others = routes
    _change_pending(tx, [pending.id], key=first.key, route=first)
    same = {"event_id": pending.event.id, "dag_id": pending.dag_id, "state": "pending"}
    if others:
        tx.execute(delivery.insert(), [{**same, "key": r.key, "route": r} for r in others])


def triggering_events(tx: Transaction, dag_run_id: int) -> list[Event]:
    """Oldest first."""
    return [event_from(row) for row in tx.execute(_CONSUMED, {"dag_run_id": dag_run_id})]


def count_dropped(tx: Transaction, dag_id: str) -> dict[str, int]:
    """By reason."""
    query = sa.select(_C.reason, sa.func.count()).where(_C.dag_id == dag_id, _C.state == "dropped")
    return {row[0]: row[1] for row in tx.execute(query.group_by(_C.reason).order_by(_C.reason))}
