"""Making an event's deliveries, one for each DAG that listens."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.base import Record
from headwater.model.definitions import Schedule
from headwater.model.events import Event
from headwater.model.happenings import EventRecorded
from headwater.model.runs import Run
from headwater.rules import listening, partitions
from headwater.rules.conditions import pointers_to
from headwater.store import assets, gates, lulls
from headwater.store.appending import Appender, Row
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import asset_event, asset_link, dag, delivery

_LISTENERS = Prepared(
    sa.select(asset_link.c.kind, dag.c.dag_id, dag.c.is_paused, dag.c.schedule)
    .join_from(dag, asset_link)
    .where(asset_link.c.role == "schedule", asset_link.c.target == sa.bindparam("target"))
    .order_by(dag.c.dag_id)
)
_APPENDER = Appender(delivery)
_EARLIER = (
    sa.select(asset_event.c.version)
    .where(
        asset_event.c.asset_id == sa.bindparam("asset"), asset_event.c.id < sa.bindparam("event")
    )
    .order_by(asset_event.c.id.desc())
    .limit(1)
)
_LAST_VERSION = Prepared(_EARLIER)
_LAST_IN_PARTITION = Prepared(_EARLIER.where(asset_event.c.partition_key == sa.bindparam("key")))
_LAST_OF_VALUE = Prepared(
    _EARLIER.join(delivery).where(
        delivery.c.dag_id == sa.bindparam("dag_id"), delivery.c.key == sa.bindparam("key")
    )
)


class Listener(Record, frozen=True):
    dag_id: str
    paused: bool
    schedule: Schedule


def listeners_of(tx: Transaction, pointers: Iterable[AssetPointer]) -> list[Listener]:
    wanted = {(assets.KINDS[type(pointer)], pointer.value) for pointer in pointers}
    found = {
        row[1]: Listener(*row[1:])
        for target in sorted({target for _, target in wanted})
        for row in tx.execute(_LISTENERS, {"target": target})
        if (row[0], target) in wanted
    }
    return list(found.values())


def deliver_events(tx: Transaction, events: Sequence[Event], now: datetime) -> list[EventRecorded]:
    """Of events that were just recorded, in their order."""
    listeners: dict[tuple[int, tuple[str, ...]], list[Listener]] = {}
    unwritten: list[Row] = []
    recorded = []
    for event in events:
        if (about := (event.asset.id, event.aliases)) not in listeners:
            pointers = pointers_to(event.asset.uri, event.asset.name, event.aliases)
            listeners[about] = listeners_of(tx, pointers)
        if event.version is not None and any(map(_matches, listeners[about])):
            # Whether the version is new for its value is read from the deliveries before it.
            _APPENDER.add(tx, unwritten)
            unwritten = []
        recorded.append(_judge(tx, event, listeners[about], now, unwritten))
    _APPENDER.add(tx, unwritten)
    return recorded


def _matches(listener: Listener) -> bool:
    return listener.schedule.gathering.match is not None


def deliver_to(
    tx: Transaction, event: Event, listeners: Sequence[Listener], now: datetime
) -> EventRecorded:
    rows: list[Row] = []
    recorded = _judge(tx, event, listeners, now, rows)
    _APPENDER.add(tx, rows)
    return recorded


def _judge(
    tx: Transaction, event: Event, listeners: Sequence[Listener], now: datetime, rows: list[Row]
) -> EventRecorded:
    """Each delivery is pending, or dropped at once with the rules' reason. They join `rows`."""
    delivered, dropped = [], []
    rerunning = gates.dags_rerunning_for(tx, event)
    for listener in listeners:
        key = _key(listener.schedule, event)
        unchanged = _is_unchanged(tx, event, listener.dag_id, key)
        reason = listening.refusal(listener.schedule, listener.paused, event, unchanged)
        if listener.dag_id in rerunning:
            reason = listening.CASCADED
        elif reason == listening.UNCHANGED and listener.schedule.gathering.count_skips:
            _note_lull(tx, listener, event, now)
        rows.append(_row(event, listener.dag_id, key, reason, now))
        if reason is None:
            delivered.append(listener.dag_id)
        else:
            dropped.append((listener.dag_id, reason))
    return EventRecorded(now, event, tuple(delivered), tuple(dropped))


def redeliver(tx: Transaction, event: Event, listener: Listener, now: datetime) -> None:
    """A new pending delivery of a past event, whatever became of earlier ones. Nudge the DAG."""
    _APPENDER.add(tx, [_row(event, listener.dag_id, _key(listener.schedule, event), None, now)])


def _key(schedule: Schedule, event: Event) -> str | None:
    match = schedule.gathering.match
    usable = match is not None and listening.unfit(schedule, event) is None
    return listening.match_value(match, event) if match and usable else None


def _note_lull(tx: Transaction, listener: Listener, event: Event, now: datetime) -> None:
    """Under each key that the event would have counted towards."""
    keys = [_key(listener.schedule, event)]
    if (partitioning := listener.schedule.partitioning) is not None:
        routing = partitions.route(partitions.mapper_for(partitioning, event), event)
        keys = [route.key for route in routing.routes]
    for key in keys:
        lulls.note_lull(tx, listener.dag_id, event.asset.id, key, now)


def _is_unchanged(tx: Transaction, event: Event, dag_id: str, key: str | None) -> bool:
    """Against the asset's last event: within the matched value or the partition, if any."""
    if event.version is None:
        return False
    parameters = {"asset": event.asset.id, "event": event.id}
    if key is not None:
        last = tx.execute(_LAST_OF_VALUE, {**parameters, "dag_id": dag_id, "key": key})
    elif event.partition_key is not None:
        last = tx.execute(_LAST_IN_PARTITION, {**parameters, "key": event.partition_key})
    else:
        last = tx.execute(_LAST_VERSION, parameters)
    return bool(last.scalar() == event.version)


def _row(event: Event, dag_id: str, key: str | None, reason: str | None, now: datetime) -> Row:
    return {
        "event_id": event.id,
        "dag_id": dag_id,
        "state": "pending" if reason is None else "dropped",
        "key": key,
        "reason": reason,
        "created_at": now,
        "settled_at": None if reason is None else now,
    }


def announce_lull(tx: Transaction, outlet: AssetPointer, run: Run, now: datetime) -> list[str]:
    """A task with this outlet was skipped. Gives the DAGs that count it as nothing new."""
    told = []
    for asset in () if run.quiet or isinstance(outlet, ByAlias) else assets.find_assets(tx, outlet):
        unsent = Event(0, asset, now, partition_key=run.partition_key, data_date=run.data_date)
        for listener in listeners_of(tx, pointers_to(asset.uri, asset.name)):
            schedule = listener.schedule
            if schedule.gathering.count_skips and not listening.refusal(
                schedule, listener.paused, unsent
            ):
                _note_lull(tx, listener, unsent, now)
                told.append(listener.dag_id)
    return told
