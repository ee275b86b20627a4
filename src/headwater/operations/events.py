"""Posting an event from outside any task."""

from datetime import date, datetime
from typing import Any

from headwater.model.assets import ByUri
from headwater.model.events import NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.rules.crossings import read_origin, trail_in
from headwater.rules.event_details import read_version
from headwater.rules.payloads import check_name, checked_object
from headwater.scheduler.outside_events import record_outside_event
from headwater.store import peers
from headwater.store.database import Transaction
from headwater.store.events import get_recorded
from headwater.store.fates import events_by_id
from headwater.store.nudges import Nudge, leave_nudge


def post_event(
    tx: Transaction,
    asset: StoredAsset,
    extra: dict[str, Any],
    now: datetime,
    partition_key: str | None = None,
    *,
    data_date: date | None = None,
    version: str | None = None,
    idempotency_key: str | None = None,
    peer: str | None = None,
) -> EventRecorded:
    """A key that was used before gives its first event, or with another body a `ConflictError`.

    An extra that is out of the asset's bounds raises `CheckFailedError`. An event from another
    system that has been here before, by any way, gives the one that is here.
    """
    checked_object(extra, "extra", MAX_EXTRA_BYTES)
    if partition_key is not None:
        check_name(partition_key, "The partition key")
    trail = trail_in(extra)
    if trail and (earlier := known_by_origin(tx, asset, trail.origin)) is not None:
        return get_recorded(tx, earlier)
    new = NewEvent(
        ByUri(asset.uri),
        extra=extra,
        partition_key=partition_key,
        data_date=data_date,
        version=read_version(version),
    )
    recorded, is_repeat = record_outside_event(tx, asset, new, idempotency_key, now)
    if not is_repeat:
        leave_nudge(tx, Nudge(event_id=recorded.event.id))
        if trail:
            peers.keep_origin(tx, asset.id, trail.origin, recorded.event.id, peer)
    return recorded


def known_by_origin(tx: Transaction, asset: StoredAsset, origin: str) -> int | None:
    """The id of the event that began here with this origin, or else of its copy."""
    event_id, timestamp = read_origin(origin) or (0, None)
    for event in events_by_id(tx, [event_id]):
        if (event.asset.id, event.timestamp) == (asset.id, timestamp):
            return event.id
    return peers.event_with_origin(tx, asset.id, origin)
