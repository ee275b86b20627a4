"""The keys that events were posted with. Writers take turns, so two cannot both find one free."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec.structs import asdict

from headwater.model.base import Record
from headwater.store.database import Transaction, in_batches
from headwater.store.prepared import Prepared
from headwater.store.schema import idempotency_key

KEPT_FOR = timedelta(days=7)

_C = idempotency_key.c
_USES = sa.select(_C.key, _C.event_id, _C.fingerprint).where(
    _C.key.in_(sa.bindparam("keys", expanding=True)), _C.created_at > sa.bindparam("since")
)
_FORGET = Prepared(idempotency_key.delete().where(_C.created_at <= sa.bindparam("until")))
_KEEP = Prepared(idempotency_key.insert())


class FirstUse(Record, frozen=True):
    event_id: int
    fingerprint: str


def first_uses(tx: Transaction, keys: Sequence[str], now: datetime) -> dict[str, FirstUse]:
    """Of those keys that have one."""
    return {
        key: FirstUse(*use)
        for some in in_batches(keys)
        for key, *use in tx.execute(_USES, {"keys": some, "since": now - KEPT_FOR})
    }


def keep_keys(tx: Transaction, uses: Mapping[str, FirstUse], now: datetime) -> None:
    if uses:
        tx.execute(_FORGET, {"until": now - KEPT_FOR})
        tx.execute(_KEEP, [asdict(use) | {"key": k, "created_at": now} for k, use in uses.items()])
