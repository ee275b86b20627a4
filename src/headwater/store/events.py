"""Asset events. Recording one makes its deliveries in the same transaction."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.assets import AssetPointer, ByAlias, ByUri
from headwater.model.errors import NotFoundError
from headwater.model.events import Event, NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.queries import GetEvents
from headwater.model.runs import Run, TaskInstance
from headwater.store import assets
from headwater.store.appending import Appender
from headwater.store.database import Transaction, in_batches
from headwater.store.listeners import deliver_events
from headwater.store.prepared import Prepared
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import (
    alias_event,
    asset,
    asset_event,
    dag_run,
    delivery,
)

_C = asset_event.c
EVENT_TABLES = asset_event.join(asset).outerjoin(dag_run, dag_run.c.id == _C.source_dag_run_id)
_OWN_COLUMNS = (
    *_C["id", "timestamp", "extra", "source_aliases", "partition_key", "partition_date"],
    *_C["source_dag_id", "source_run_id", "source_task_id", "source_map_index"],
    *_C["data_date", "version", "warnings"],
)
EVENT_COLUMNS = (*_OWN_COLUMNS, *assets.ASSET_COLUMNS, *RUN_COLUMNS)
BARE_COLUMNS = (*_OWN_COLUMNS, _C.asset_id, _C.source_dag_run_id)
LONG_LIST = 100
"""Past this many events, it pays to read them bare, and their assets and runs once each."""

_EVENTS = sa.select(*EVENT_COLUMNS).select_from(EVENT_TABLES)
_IS_AMONG = _C.id.between(sa.bindparam("first"), sa.bindparam("last"))
_BETWEEN = Prepared(_EVENTS.where(_IS_AMONG).order_by(_C.id))
_BARE_BETWEEN = Prepared(sa.select(*BARE_COLUMNS).where(_IS_AMONG).order_by(_C.id))
_ASSETS_WITH_IDS = sa.select(*assets.ASSET_COLUMNS).where(
    asset.c.id.in_(sa.bindparam("ids", expanding=True))
)
_RUNS_WITH_IDS = sa.select(*RUN_COLUMNS).where(
    dag_run.c.id.in_(sa.bindparam("ids", expanding=True))
)
_FATES_BETWEEN = Prepared(
    sa.select(*delivery.c["event_id", "dag_id", "reason"])
    .where(delivery.c.event_id.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(delivery.c.event_id, delivery.c.id)
)
# Given the bare id, both databases would walk the whole table from its first row.
_FIRST_SINCE = Prepared(
    sa.select(sa.func.min(_C.id + 0)).where(_C.timestamp >= sa.bindparam("since"))
)
_APPENDER = Appender(asset_event)


def event_from(row: Sequence[Any]) -> Event:
    """From the values of `EVENT_COLUMNS`."""
    source = None if row[18] is None else run_from(row[18:])
    values: list[Any] = [row[0], StoredAsset(*row[13:18]), *row[1:6], source, *row[6:13]]
    return Event(*values)


def events_from_bare(tx: Transaction, rows: Sequence[Sequence[Any]]) -> list[Event]:
    """From rows that begin with the values of `BARE_COLUMNS`."""

    def referred_to(place: int, query: sa.Executable) -> Iterator[Sequence[Any]]:
        for some in in_batches(list({row[place] for row in rows} - {None})):
            yield from tx.execute(query, {"ids": some})

    subjects = {row[0]: StoredAsset(*row) for row in referred_to(13, _ASSETS_WITH_IDS)}
    sources = {row[0]: run_from(row) for row in referred_to(14, _RUNS_WITH_IDS)}
    fields: Iterator[tuple[Any, ...]] = (
        (row[0], subjects[row[13]], *row[1:6], sources.get(row[14]), *row[6:13]) for row in rows
    )
    return list(itertools.starmap(Event, fields))


def record_events(
    tx: Transaction,
    new_events: Sequence[NewEvent],
    now: datetime,
    source: tuple[Run, TaskInstance] | None = None,
    found: Iterable[StoredAsset] = (),
) -> list[EventRecorded]:
    """Raises `NotFoundError`, before any event is written, if an asset is not known.

    Assets that the caller has `found` in this transaction are not looked up again. Anyone but the
    scheduler leaves a `Nudge(event_id=...)` for each event.
    """
    subjects: dict[AssetPointer, StoredAsset] = {ByUri(each.uri): each for each in found}
    for new in new_events:
        if new.asset not in subjects:
            subjects[new.asset] = _subject(tx, new, now)
    run, task = source or (None, None)
    rows = [_row(new, subjects[new.asset], now, run, task) for new in new_events]
    ids = _APPENDER.add_for_ids(tx, rows)
    made = [
        _event(event_id, subjects[new.asset], row, run)
        for event_id, new, row in zip(ids, new_events, rows, strict=True)
    ]
    if sent := [{"alias": alias, "event_id": each.id} for each in made for alias in each.aliases]:
        tx.execute(alias_event.insert(), sent)
    return deliver_events(tx, made, now)


def _subject(tx: Transaction, new: NewEvent, now: datetime) -> StoredAsset:
    found = assets.find_assets(tx, new.asset)
    if found:
        return found[0]
    if new.definition is not None:
        return assets.declare_asset(tx, new.definition, now)
    what = "URI" if isinstance(new.asset, ByUri) else "name"
    raise NotFoundError(f"No DAG file declares an asset with the {what} {new.asset.value!r}.")


def _row(
    new: NewEvent, subject: StoredAsset, now: datetime, run: Run | None, task: TaskInstance | None
) -> dict[str, Any]:
    return {
        "asset_id": subject.id,
        "source_aliases": tuple(sorted(set(new.aliases))) if new.aliases else (),
        "source_dag_run_id": run and run.id,
        "timestamp": now,
        "extra": new.extra,
        "partition_key": new.partition_key,
        "partition_date": new.partition_date,
        "source_dag_id": run and run.dag_id,
        "source_run_id": run and run.run_id,
        "source_task_id": task and task.task_id,
        "source_map_index": task.map_index if task else -1,
        "data_date": new.data_date or (run.data_date if run else None),
        "version": new.version,
        "warnings": new.warnings,
    }


def _event(event_id: int, subject: StoredAsset, row: dict[str, Any], run: Run | None) -> Event:
    shared = row.copy()
    del shared["asset_id"], shared["source_dag_run_id"]
    aliases = shared.pop("source_aliases")
    return Event(event_id, subject, aliases=aliases, source_run=run, **shared)


def get_recorded(tx: Transaction, event_id: int) -> EventRecorded:
    [recorded] = list_recorded(tx, [event_id])
    return recorded


def list_recorded(tx: Transaction, event_ids: Iterable[int]) -> list[EventRecorded]:
    """Oldest first, each with what has become of its deliveries."""
    found = []
    for first, last in stretches(event_ids):
        stretch = {"first": first, "last": last}
        delivered: dict[int, tuple[str, ...]] = defaultdict(tuple)
        dropped: dict[int, tuple[tuple[str, str], ...]] = defaultdict(tuple)
        for event_id, dag_id, reason in tx.execute(_FATES_BETWEEN, stretch):
            if reason is None:
                delivered[event_id] += (dag_id,)
            else:
                dropped[event_id] += ((dag_id, reason),)
        if last - first < LONG_LIST:
            events = [event_from(row) for row in tx.execute(_BETWEEN, stretch)]
        else:
            events = events_from_bare(tx, list(tx.execute(_BARE_BETWEEN, stretch)))
        for event in events:
            found.append(
                EventRecorded(event.timestamp, event, delivered[event.id], dropped[event.id])
            )
    return found


def stretches(ids: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each unbroken series."""
    members = set(ids)
    firsts = sorted(each for each in members if each - 1 not in members)
    lasts = sorted(each for each in members if each + 1 not in members)
    return zip(firsts, lasts, strict=True)


def _about(pointer: AssetPointer) -> sa.ColumnElement[bool]:
    if isinstance(pointer, ByAlias):
        sent = sa.select(alias_event.c.event_id).where(alias_event.c.alias == pointer.value)
        return _C.id.in_(sent)
    return (asset.c.uri if isinstance(pointer, ByUri) else asset.c.name) == pointer.value


def search_events(tx: Transaction, wanted: GetEvents) -> list[Event]:
    """`after` and `before` include the moment itself."""
    query = _EVENTS.where(_about(wanted.pointer))
    if wanted.after is not None:
        query = query.where(_C.timestamp >= wanted.after)
    if wanted.before is not None:
        query = query.where(_C.timestamp <= wanted.before)
    if wanted.partition_key is not None:
        query = query.where(_C.partition_key == wanted.partition_key)
    query = query.order_by(_C.id if wanted.ascending else _C.id.desc()).limit(wanted.limit)
    return [event_from(row) for row in tx.execute(query)]


def undelivered_events(
    tx: Transaction, dag_id: str, pointers: Sequence[AssetPointer], since: datetime | None
) -> list[Event]:
    """Events on any of `pointers` that this DAG has no delivery of, oldest first."""
    first_id = 0 if since is None else tx.execute(_FIRST_SINCE, {"since": since}).scalar()
    if first_id is None:
        return []
    delivered = sa.exists().where(delivery.c.event_id == _C.id, delivery.c.dag_id == dag_id)
    query = _EVENTS.where(_C.id >= first_id, ~delivered)
    # One statement for each, as no index serves an OR across these tables.
    rows = {row[0]: row for each in pointers for row in tx.execute(query.where(_about(each)))}
    found = (event_from(rows[event_id]) for event_id in sorted(rows))
    return [event for event in found if since is None or event.timestamp >= since]
