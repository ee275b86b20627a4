"""Recording an event that no task sent. Shared by the watchers and the operations."""

import hashlib
import json
from datetime import datetime
from typing import NamedTuple

from headwater.model.base import encode
from headwater.model.errors import ConflictError
from headwater.model.events import NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.rules.checks import vetted
from headwater.rules.payloads import check_name
from headwater.store import events, idempotency, policies
from headwater.store.database import Transaction


class Receipt(NamedTuple):
    recorded: EventRecorded
    is_repeat: bool


def record_outside_event(
    tx: Transaction, asset: StoredAsset, new: NewEvent, key: str | None, now: datetime
) -> Receipt:
    """Raises `CheckFailedError` or `ConflictError` before anything is written.

    A repeat is not checked again: its sender is owed the first answer, whatever has changed since.
    """
    if key is not None:
        check_name(key, "The idempotency key")
        if (first := idempotency.first_use(tx, key, now)) is not None:
            if first.fingerprint != _fingerprint(new):
                raise ConflictError(
                    f"The idempotency key {key!r} was used for event {first.event_id}, with "
                    "another body. Send the same body, or give a new event a new key."
                )
            return Receipt(events.get_recorded(tx, first.event_id), is_repeat=True)
    checked = vetted(new, asset.name, policies.get_policy(tx, asset.uri), from_task=False)
    [recorded] = events.record_events(tx, [checked], now)
    if key is not None:
        use = idempotency.FirstUse(recorded.event.id, _fingerprint(new))
        idempotency.keep_key(tx, key, use, now)
    return Receipt(recorded, is_repeat=False)


def _fingerprint(new: NewEvent) -> str:
    """The order of keys in the extra makes no difference."""
    return hashlib.sha256(json.dumps(json.loads(encode(new)), sort_keys=True).encode()).hexdigest()
