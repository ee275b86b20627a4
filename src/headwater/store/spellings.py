"""Other URIs of an asset. A provider's normaliser changes the URI, and the events must follow."""

from collections.abc import Collection

import sqlalchemy as sa

from headwater.store.database import Transaction
from headwater.store.schema import asset, asset_event, asset_link, asset_spelling, metadata

NEWEST_EVENT = sa.select(sa.func.coalesce(sa.func.max(asset_event.c.id), 0))


def adopt(tx: Transaction, uri: str, spellings: Collection[str]) -> None:
    """Give `uri` to whatever is stored under `spellings`. Several such assets become one."""
    rows = tx.execute(sa.select(asset.c.id, asset.c.uri).where(asset.c.uri.in_([uri, *spellings])))
    ids = [row.id for row in sorted(rows, key=lambda row: (row.uri != uri, row.id))]
    for absorbed in ids[1:]:
        _absorb(tx, absorbed, ids[0])
    if ids:
        rename = asset.update().where(asset.c.id == ids[0], asset.c.uri != uri).values(uri=uri)
        if tx.execute(rename).rowcount or ids[1:]:
            name = tx.execute(sa.select(asset.c.name).where(asset.c.id == ids[0])).scalar_one()
            listen_afresh(tx, [uri, name])


def listen_afresh(tx: Transaction, targets: Collection[str]) -> None:
    """Past events have come under these URIs or names, and their listeners were not owed them."""
    heard = asset_link.c.target.in_(targets), asset_link.c.role == "schedule"
    newest = NEWEST_EVENT.scalar_subquery()
    tx.execute(asset_link.update().where(*heard).values(after_event_id=newest))


def _absorb(tx: Transaction, absorbed: int, kept: int) -> None:
    for table in (asset_event, asset_spelling):
        tx.execute(table.update().where(table.c.asset_id == absorbed).values(asset_id=kept))
    for table in metadata.sorted_tables:
        for key in table.foreign_keys:
            if key.column is asset.c.id:
                tx.execute(table.delete().where(key.parent == absorbed))
    tx.execute(asset.delete().where(asset.c.id == absorbed))


def remember(tx: Transaction, asset_id: int, spellings: Collection[str]) -> None:
    tx.execute(asset_spelling.delete().where(asset_spelling.c.uri.in_(spellings)))
    tx.execute(asset_spelling.insert(), [{"uri": each, "asset_id": asset_id} for each in spellings])


def revert(tx: Transaction, asset_id: int, uri: str) -> None:
    """A file gives a former spelling as the identity, so the normaliser has been uninstalled."""
    tx.execute(asset_spelling.delete().where(asset_spelling.c.asset_id == asset_id))
    tx.execute(asset.update().where(asset.c.id == asset_id).values(uri=uri))
    listen_afresh(tx, [uri])


def spellings_of(tx: Transaction, asset_id: int) -> list[str]:
    query = sa.select(asset_spelling.c.uri).where(asset_spelling.c.asset_id == asset_id)
    return list(tx.execute(query).scalars())
