"""The keys that events were posted with. Writers take turns, so two cannot both find one free."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.store.database import Transaction
from headwater.store.schema import idempotency_key

KEPT_FOR = timedelta(days=7)

_C = idempotency_key.c


class FirstUse(Record, frozen=True):
    event_id: int
    fingerprint: str


def first_use(tx: Transaction, key: str, now: datetime) -> FirstUse | None:
    query = sa.select(_C.event_id, _C.fingerprint).where(_C.key == key)
    row = tx.execute(query.where(_C.created_at > now - KEPT_FOR)).first()
    return None if row is None else FirstUse(*row)


def keep_key(tx: Transaction, key: str, use: FirstUse, now: datetime) -> None:
    tx.execute(idempotency_key.delete().where(_C.created_at <= now - KEPT_FOR))
    row = {"key": key, "event_id": use.event_id, "fingerprint": use.fingerprint, "created_at": now}
    tx.execute(idempotency_key.insert(), row)
