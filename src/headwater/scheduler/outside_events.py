"""Recording events that no task sent. Shared by the watchers and the operations."""

import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from headwater.model.base import encode
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError
from headwater.model.events import NewEvent, StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.model.options import AssetPolicy
from headwater.rules.checks import vetted
from headwater.rules.payloads import check_name
from headwater.store import events, idempotency, policies
from headwater.store.database import Transaction
from headwater.store.idempotency import FirstUse


class OutsideEvent(NamedTuple):
    asset: StoredAsset
    new: NewEvent
    key: str | None


class Receipt(NamedTuple):
    recorded: EventRecorded
    is_repeat: bool


def record_outside_event(
    tx: Transaction, asset: StoredAsset, new: NewEvent, key: str | None, now: datetime
) -> Receipt:
    """Raises `CheckFailedError` or `ConflictError` before anything is written."""
    [outcome] = record_outside_events(tx, [OutsideEvent(asset, new, key)], now)
    if isinstance(outcome, HeadwaterError):
        raise outcome
    return outcome


def record_outside_events(
    tx: Transaction, sent: Sequence[OutsideEvent], now: datetime
) -> list[Receipt | HeadwaterError]:
    """As if one after another. One that is refused has its error, and nothing of it is written.

    A repeat is not checked again: its sender is owed the first answer, whatever has changed since.
    """
    refused: dict[int, HeadwaterError] = {}
    for place, each in enumerate(sent):
        try:
            if each.key is not None:
                check_name(each.key, "The idempotency key")
        except InvalidError as error:
            refused[place] = error
    keys = [each.key for place, each in enumerate(sent) if each.key and place not in refused]
    uses = idempotency.first_uses(tx, keys, now)
    policy_of = functools.cache(functools.partial(policies.get_policy, tx))
    fresh = _vet_fresh(sent, set(uses), policy_of, refused)
    found = {each.asset.id: each.asset for each in sent}.values()
    made = events.record_events(tx, [*fresh.values()], now, found=found)
    recorded = dict(zip(fresh, made, strict=True))
    new_uses = {
        key: FirstUse(each.event.id, _fingerprint(sent[place].new))
        for place, each in recorded.items()
        if (key := sent[place].key) is not None
    }
    idempotency.keep_keys(tx, new_uses, now)
    uses |= new_uses
    return [
        Receipt(recorded[place], is_repeat=False)
        if place in recorded
        else refused.get(place) or _repeat(tx, each, uses[each.key or ""])
        for place, each in enumerate(sent)
    ]


def _vet_fresh(
    sent: Sequence[OutsideEvent],
    used_keys: set[str],
    policy_of: Callable[[str], AssetPolicy],
    refused: dict[int, HeadwaterError],
) -> dict[int, NewEvent]:
    """By their places, those to be recorded. Those that fail a check are added to `refused`."""
    fresh = {}
    for place, (asset, new, key) in enumerate(sent):
        if place in refused or key in used_keys:
            continue
        try:
            fresh[place] = vetted(new, asset.name, policy_of(asset.uri), from_task=False)
        except InvalidError as error:
            refused[place] = error
            continue
        if key is not None:
            used_keys.add(key)
    return fresh


def _repeat(tx: Transaction, again: OutsideEvent, first: FirstUse) -> Receipt | ConflictError:
    if first.fingerprint != _fingerprint(again.new):
        return ConflictError(
            f"The idempotency key {again.key!r} was used for event {first.event_id}, with "
            "another body. Send the same body, or give a new event a new key."
        )
    return Receipt(events.get_recorded(tx, first.event_id), is_repeat=True)


def _fingerprint(new: NewEvent) -> str:
    """The order of keys in the extra makes no difference."""
    return hashlib.sha256(json.dumps(json.loads(encode(new)), sort_keys=True).encode()).hexdigest()
