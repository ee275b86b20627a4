"""Asset events. Recording one makes its deliveries in the same transaction."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from headwater.model.assets import AssetPointer, ByAlias, ByUri
from headwater.model.errors import NotFoundError
from headwater.model.events import Event, NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.queries import GetEvents
from headwater.model.runs import Run, TaskInstance
from headwater.store import assets
from headwater.store.database import Transaction
from headwater.store.listeners import deliver_event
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
EVENT_COLUMNS = (
    *_C["id", "timestamp", "extra", "source_aliases", "partition_key", "partition_date"],
    *_C["source_dag_id", "source_run_id", "source_task_id", "source_map_index"],
    *_C["data_date", "version", "warnings"],
    *assets.ASSET_COLUMNS,
    *RUN_COLUMNS,
)

_EVENTS = sa.select(*EVENT_COLUMNS).select_from(EVENT_TABLES)
_BY_ID = _EVENTS.where(_C.id == sa.bindparam("id"))
_INSERT = Prepared(asset_event.insert().returning(_C.id))


def event_from(row: Sequence[Any]) -> Event:
    """From the values of `EVENT_COLUMNS`."""
    source = None if row[18] is None else run_from(row[18:])
    values: list[Any] = [row[0], StoredAsset(*row[13:18]), *row[1:6], source, *row[6:13]]
    return Event(*values)


def record_events(
    tx: Transaction,
    new_events: Sequence[NewEvent],
    now: datetime,
    source: tuple[Run, TaskInstance] | None = None,
) -> list[EventRecorded]:
    """Raises `NotFoundError`, before any event is written, if an asset is not known.

    Anyone but the scheduler leaves a `Nudge(event_id=...)` for each.
    """
    subjects = [_subject(tx, new, now) for new in new_events]
    return [
        deliver_event(tx, _insert(tx, new, subject, now, source))
        for new, subject in zip(new_events, subjects, strict=True)
    ]


def _subject(tx: Transaction, new: NewEvent, now: datetime) -> StoredAsset:
    found = assets.find_assets(tx, new.asset)
    if found:
        return found[0]
    if new.definition is not None:
        return assets.declare_asset(tx, new.definition, now)
    what = "URI" if isinstance(new.asset, ByUri) else "name"
    raise NotFoundError(f"No DAG file declares an asset with the {what} {new.asset.value!r}.")


def _insert(
    tx: Transaction,
    new: NewEvent,
    subject: StoredAsset,
    now: datetime,
    source: tuple[Run, TaskInstance] | None,
) -> Event:
    run, task = source or (None, None)
    aliases = tuple(sorted(set(new.aliases)))
    shared: dict[str, Any] = {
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
    keys = {"asset_id": subject.id, "source_aliases": aliases, "source_dag_run_id": run and run.id}
    event_id = tx.execute(_INSERT, shared | keys).scalar()
    if aliases:
        tx.execute(alias_event.insert(), [{"alias": a, "event_id": event_id} for a in aliases])
    return Event(event_id, subject, aliases=aliases, source_run=run, **shared)


def get_recorded(tx: Transaction, event_id: int) -> EventRecorded:
    event = event_from(tx.execute(_BY_ID, {"id": event_id}).one())
    fates = sa.select(delivery.c.dag_id, delivery.c.reason).where(delivery.c.event_id == event_id)
    rows = tx.execute(fates.order_by(delivery.c.id)).all()
    return msgspec.structs.replace(
        EventRecorded(event.timestamp, event),
        delivered_to=tuple(row.dag_id for row in rows if row.reason is None),
        dropped_for=tuple((row.dag_id, row.reason) for row in rows if row.reason is not None),
    )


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
    delivered = sa.exists().where(delivery.c.event_id == _C.id, delivery.c.dag_id == dag_id)
    query = _EVENTS.where(sa.or_(sa.false(), *map(_about, pointers)), ~delivered)
    if since is not None:
        query = query.where(_C.timestamp >= since)
    return [event_from(row) for row in tx.execute(query.order_by(_C.id))]
