"""Each asset's freshness, and the history of its changes."""

from datetime import datetime

import sqlalchemy as sa
from msgspec.structs import asdict

from headwater.model.freshness import Freshness, FreshnessChange, FreshnessState
from headwater.store.database import Transaction
from headwater.store.schema import asset_event, asset_freshness, freshness_change

_STATES = sa.select(*asset_freshness.c["uri", *Freshness.__struct_fields__])


def list_freshness(tx: Transaction, uri: str | None = None) -> dict[str, Freshness]:
    """By URI, of the assets that have a rule."""
    query = _STATES if uri is None else _STATES.where(asset_freshness.c.uri == uri)
    return {
        key: Freshness(rule, began, FreshnessState(state), *times)
        for key, rule, began, state, *times in tx.execute(query)
    }


def keep_freshness(tx: Transaction, uri: str, freshness: Freshness) -> None:
    tx.upsert(asset_freshness, {"uri": uri, **asdict(freshness)})


def forget_freshness(tx: Transaction, uri: str) -> None:
    tx.execute(asset_freshness.delete().where(asset_freshness.c.uri == uri))


def last_event_time(tx: Transaction, asset_id: int) -> datetime | None:
    query = sa.select(asset_event.c.timestamp).where(asset_event.c.asset_id == asset_id)
    found: datetime | None = tx.execute(query.order_by(asset_event.c.id.desc()).limit(1)).scalar()
    return found


def record_change(tx: Transaction, change: FreshnessChange) -> int:
    """Gives its id."""
    insert = freshness_change.insert().returning(freshness_change.c.id)
    return int(tx.execute(insert, {"uri": change.uri, "change": change}).scalar_one())


def list_changes(tx: Transaction, uri: str, limit: int) -> list[FreshnessChange]:
    """Newest first."""
    query = sa.select(freshness_change.c.change).where(freshness_change.c.uri == uri)
    return list(tx.execute(query.order_by(freshness_change.c.id.desc()).limit(limit)).scalars())
