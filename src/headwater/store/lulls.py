"""Inputs that had nothing new, kept for the consumers that count skips."""

from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.events import Lull
from headwater.store.database import Transaction, in_batches
from headwater.store.schema import asset, lull

_NO_KEY = ""


def note_lull(tx: Transaction, dag_id: str, asset_id: int, key: str | None, now: datetime) -> None:
    tx.upsert(lull, {"dag_id": dag_id, "key": key or _NO_KEY, "asset_id": asset_id, "at": now})


def list_lulls(tx: Transaction, dag_id: str, keys: Collection[str | None]) -> list[Lull]:
    query = sa.select(asset.c.uri, asset.c.name, lull.c.at, lull.c.key).join(lull)
    stored: Sequence[str] = [key or _NO_KEY for key in keys]
    return [
        Lull(uri, name, at, key or None)
        for some in in_batches(stored)
        for uri, name, at, key in tx.execute(
            query.where(lull.c.dag_id == dag_id, lull.c.key.in_(some))
        )
    ]


def forget_lulls(tx: Transaction, dag_id: str, key: str | None) -> None:
    tx.execute(lull.delete().where(lull.c.dag_id == dag_id, lull.c.key == (key or _NO_KEY)))
