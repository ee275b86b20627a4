"""Posting events from outside any task."""

import itertools
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from headwater.model.assets import ByUri
from headwater.model.errors import HeadwaterError
from headwater.model.events import NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.rules.crossings import read_origin, trail_in
from headwater.rules.event_details import read_version
from headwater.rules.payloads import check_name, checked_object
from headwater.scheduler.outside_events import OutsideEvent, Receipt, record_outside_events
from headwater.store import peers
from headwater.store.database import Transaction
from headwater.store.events import get_recorded
from headwater.store.fates import events_by_id
from headwater.store.nudges import nudge_for_events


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
    post = checked_post(
        asset,
        extra,
        partition_key,
        data_date=data_date,
        version=version,
        idempotency_key=idempotency_key,
    )
    [outcome] = post_events(tx, [post], now, peer)
    if isinstance(outcome, HeadwaterError):
        raise outcome
    return outcome


def checked_post(
    asset: StoredAsset,
    extra: dict[str, Any],
    partition_key: str | None,
    *,
    data_date: date | None,
    version: str | None,
    idempotency_key: str | None,
) -> OutsideEvent:
    """Raises `InvalidError` for what is past a limit."""
    checked_object(extra, "extra", MAX_EXTRA_BYTES)
    if partition_key is not None:
        check_name(partition_key, "The partition key")
    new = NewEvent(
        ByUri(asset.uri),
        extra=extra,
        partition_key=partition_key,
        data_date=data_date,
        version=read_version(version),
    )
    return OutsideEvent(asset, new, idempotency_key)


def post_events(
    tx: Transaction, posts: Sequence[OutsideEvent], now: datetime, peer: str | None = None
) -> list[EventRecorded | HeadwaterError]:
    """As `post_event` for each in turn, but with a few statements for all, and errors as values."""
    outcomes: list[EventRecorded | HeadwaterError] = []
    for trail, some in itertools.groupby(posts, lambda post: trail_in(post.new.extra)):
        if trail is None:
            outcomes += _record(tx, list(some), now)
        else:
            outcomes += [_record_crossing(tx, post, trail.origin, now, peer) for post in some]
    return outcomes


def _record(
    tx: Transaction, posts: Sequence[OutsideEvent], now: datetime
) -> list[EventRecorded | HeadwaterError]:
    outcomes = record_outside_events(tx, posts, now)
    fresh = (each.recorded for each in outcomes if isinstance(each, Receipt) and not each.is_repeat)
    nudge_for_events(tx, [each.event.id for each in fresh])
    return [each.recorded if isinstance(each, Receipt) else each for each in outcomes]


def _record_crossing(
    tx: Transaction, post: OutsideEvent, origin: str, now: datetime, peer: str | None
) -> EventRecorded | HeadwaterError:
    if (earlier := known_by_origin(tx, post.asset, origin)) is not None:
        return get_recorded(tx, earlier)
    [outcome] = record_outside_events(tx, [post], now)
    if isinstance(outcome, HeadwaterError):
        return outcome
    if not outcome.is_repeat:
        nudge_for_events(tx, [outcome.recorded.event.id])
        peers.keep_origin(tx, post.asset.id, origin, outcome.recorded.event.id, peer)
    return outcome.recorded


def known_by_origin(tx: Transaction, asset: StoredAsset, origin: str) -> int | None:
    """The id of the event that began here with this origin, or else of its copy."""
    event_id, timestamp = read_origin(origin) or (0, None)
    for event in events_by_id(tx, [event_id]):
        if (event.asset.id, event.timestamp) == (asset.id, timestamp):
            return event.id
    return peers.event_with_origin(tx, asset.id, origin)
