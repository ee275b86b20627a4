"""Posting an event from outside any task."""

from datetime import date, datetime
from typing import Any

from headwater.model.assets import ByUri
from headwater.model.events import NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.rules.event_details import read_version
from headwater.rules.payloads import check_name, checked_object
from headwater.scheduler.outside_events import record_outside_event
from headwater.store.database import Transaction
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
) -> EventRecorded:
    """A key that was used before gives its first event, or with another body a `ConflictError`.

    An extra that is out of the asset's bounds raises `CheckFailedError`.
    """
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
    recorded, is_repeat = record_outside_event(tx, asset, new, idempotency_key, now)
    if not is_repeat:
        leave_nudge(tx, Nudge(event_id=recorded.event.id))
    return recorded
