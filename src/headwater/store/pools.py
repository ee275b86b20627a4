"""Pools. The default one exists even when no row does."""

import sqlalchemy as sa

from headwater.model.definitions import DEFAULT_POOL
from headwater.model.runs import Pool
from headwater.store.database import Transaction
from headwater.store.schema import slot_pool

_DEFAULT = Pool(DEFAULT_POOL, 128, "For tasks that name no pool")
_POOLS = sa.select(slot_pool).order_by(slot_pool.c.pool)


def list_pools(tx: Transaction) -> list[Pool]:
    """The default pool comes first."""
    stored = {
        row.pool: Pool(row.pool, row.slots, row.description, row.include_deferred)
        for row in tx.execute(_POOLS)
    }
    return list(({DEFAULT_POOL: _DEFAULT} | stored).values())


def put_pool(tx: Transaction, pool: Pool) -> None:
    values = {
        "pool": pool.name,
        "slots": pool.slots,
        "description": pool.description,
        "include_deferred": pool.include_deferred,
    }
    tx.upsert(slot_pool, values)


def delete_pool(tx: Transaction, name: str) -> None:
    tx.execute(slot_pool.delete().where(slot_pool.c.pool == name))
