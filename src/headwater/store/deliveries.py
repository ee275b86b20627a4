"""Deliveries: each is pending, consumed by one run, or dropped with a reason."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.errors import ConflictError
from headwater.model.events import Delivery, Event, PendingInput
from headwater.model.partitions import Route
from headwater.model.runs import Run
from headwater.store.database import Transaction, in_batches
from headwater.store.events import (
    BARE_COLUMNS,
    EVENT_COLUMNS,
    EVENT_TABLES,
    LONG_LIST,
    event_from,
    events_from_bare,
    stretches,
)
from headwater.store.prepared import Prepared
from headwater.store.schema import asset, asset_event, delivery

_C = delivery.c
_WITH_EVENTS = EVENT_TABLES.join(delivery, _C.event_id == asset_event.c.id)
_IS_PENDING = sa.and_(_C.dag_id == sa.bindparam("dag_id"), _C.state == "pending")
_PENDING = (
    sa.select(_C.id, _C.route, _C.created_at, *EVENT_COLUMNS)
    .select_from(_WITH_EVENTS)
    .where(_IS_PENDING)
    .order_by(_C.id)
)
_OLDEST_PENDING = Prepared(_PENDING.limit(sa.bindparam("limit")))
_LATER_PENDING = Prepared(
    sa.select(*BARE_COLUMNS, _C.id, _C.route, _C.created_at)
    .join_from(delivery, asset_event)
    .where(_IS_PENDING, _C.id > sa.bindparam("after"))
    .order_by(_C.id)
)
_SOME_PENDING = _PENDING.where(_C.id.in_(sa.bindparam("ids", expanding=True)))
_PENDING_IDS = Prepared(sa.select(_C.id).where(_IS_PENDING))
_ANY_PENDING = Prepared(sa.select(_C.id).where(_IS_PENDING).limit(1))
_INPUT = (asset.c.uri, asset.c.name, asset_event.c.source_aliases)
_INPUTS = Prepared(
    sa.select(*_INPUT, sa.func.count())
    .add_columns(sa.func.min(asset_event.c.timestamp), sa.func.max(asset_event.c.timestamp))
    .select_from(delivery.join(asset_event).join(asset))
    .where(_IS_PENDING)
    .group_by(*_INPUT)
    .order_by(asset.c.uri)
)
_IS_AMONG = _C.id.between(sa.bindparam("first"), sa.bindparam("last"))
_SETTLE = Prepared(delivery.update().where(_IS_AMONG, _C.state == "pending"))
_CONSUMED = Prepared(
    sa.select(*EVENT_COLUMNS)
    .select_from(_WITH_EVENTS)
    .where(_C.dag_run_id == sa.bindparam("dag_run_id"))
    .order_by(asset_event.c.id)
)
_NEWEST = (
    sa.select(_C.key, sa.func.max(_C.event_id).label("event_id"))
    .join(asset_event)
    .where(_C.dag_id == sa.bindparam("dag_id"), _C.dag_run_id.is_not(None))
    .where(_C.key.in_(sa.bindparam("keys", expanding=True)))
    .group_by(_C.key, asset_event.c.asset_id)
    .subquery()
)
_NEWEST_TAKEN = sa.select(_NEWEST.c.key, *EVENT_COLUMNS).select_from(
    EVENT_TABLES.join(_NEWEST, _NEWEST.c.event_id == asset_event.c.id)
)


def pending_inputs(tx: Transaction, dag_id: str) -> list[PendingInput]:
    return [PendingInput(*row) for row in tx.execute(_INPUTS, {"dag_id": dag_id})]


def pending_deliveries(tx: Transaction, dag_id: str, limit: int | None = None) -> list[Delivery]:
    """Oldest first."""
    oldest = {"dag_id": dag_id, "limit": LONG_LIST if limit is None else limit}
    found = [_pending_from(dag_id, row) for row in tx.execute(_OLDEST_PENDING, oldest)]
    if limit is None and len(found) == LONG_LIST:
        rows = list(tx.execute(_LATER_PENDING, {"dag_id": dag_id, "after": found[-1].id}))
        found += (
            Delivery(row[-3], dag_id, event, route=row[-2], created_at=row[-1])
            for row, event in zip(rows, events_from_bare(tx, rows), strict=True)
        )
    return found


def has_pending(tx: Transaction, dag_id: str) -> bool:
    return tx.execute(_ANY_PENDING, {"dag_id": dag_id}).first() is not None


def pending_ids(tx: Transaction, dag_id: str) -> set[int]:
    return {row[0] for row in tx.execute(_PENDING_IDS, {"dag_id": dag_id})}


def get_pending(tx: Transaction, dag_id: str, ids: Sequence[int]) -> list[Delivery]:
    return [
        _pending_from(dag_id, row)
        for some in in_batches(ids)
        for row in tx.execute(_SOME_PENDING, {"dag_id": dag_id, "ids": some})
    ]


def _pending_from(dag_id: str, row: Sequence[Any]) -> Delivery:
    return Delivery(row[0], dag_id, event_from(row[3:]), route=row[1], created_at=row[2])


def _change_pending(tx: Transaction, ids: Sequence[int], **values: Any) -> None:
    rows = [{"first": first, "last": last, **values} for first, last in stretches(ids)]
    if rows and tx.execute(_SETTLE, rows).rowcount != len(ids):
        raise ConflictError("A delivery that was taken to be pending is not.")


def consume_deliveries(
    tx: Transaction, ids: Sequence[int], dag_run_id: int, now: datetime, key: str | None = None
) -> None:
    _change_pending(tx, ids, state="consumed", dag_run_id=dag_run_id, settled_at=now, key=key)


def carry_events(tx: Transaction, events: Sequence[Event], run: Run, now: datetime) -> None:
    """Give a correction its own deliveries of the events that an earlier run of its value took."""
    same = {"dag_id": run.dag_id, "state": "consumed", "key": run.match_value, "dag_run_id": run.id}
    rows = [{**same, "event_id": e.id, "created_at": now, "settled_at": now} for e in events]
    if rows:
        tx.execute(delivery.insert(), rows)


def newest_taken(tx: Transaction, dag_id: str, keys: Sequence[str]) -> dict[str, list[Event]]:
    """For each key, the newest event of each asset that a run of the DAG has taken."""
    taken: dict[str, list[Event]] = {}
    for some in in_batches(keys):
        for row in tx.execute(_NEWEST_TAKEN, {"dag_id": dag_id, "keys": some}):
            taken.setdefault(row[0], []).append(event_from(row[1:]))
    return taken


def drop_deliveries(tx: Transaction, ids: Sequence[int], reason: str, now: datetime) -> None:
    _change_pending(tx, ids, state="dropped", reason=reason, settled_at=now)


def route_delivery(tx: Transaction, pending: Delivery, routes: Sequence[Route]) -> None:
    """Give it the first route; each further route becomes a delivery of its own."""
    first, *others = routes
    _change_pending(tx, [pending.id], key=first.key, route=first)
    same: dict[str, Any] = {
        "event_id": pending.event.id,
        "dag_id": pending.dag_id,
        "state": "pending",
    }
    same["created_at"] = pending.arrived
    if others:
        tx.execute(delivery.insert(), [{**same, "key": r.key, "route": r} for r in others])


def triggering_events(tx: Transaction, dag_run_id: int) -> list[Event]:
    """Oldest first, each once, even if it was replayed."""
    rows = {row[0]: row for row in tx.execute(_CONSUMED, {"dag_run_id": dag_run_id})}
    return [event_from(row) for row in rows.values()]
