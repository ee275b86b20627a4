"""Reading and changing pools."""

from headwater.model.definitions import DEFAULT_POOL
from headwater.model.errors import ConflictError, InvalidError, NotFoundError
from headwater.model.runs import Pool
from headwater.rules.payloads import check_name, check_text
from headwater.rules.suggestions import did_you_mean
from headwater.store import pools
from headwater.store.database import Transaction
from headwater.store.nudges import Nudge, leave_nudge

MAX_SLOTS = 2**31 - 1


def require_pool(tx: Transaction, name: str) -> Pool:
    by_name = {pool.name: pool for pool in pools.list_pools(tx)}
    if name not in by_name:
        raise NotFoundError(f"Pool {name!r} is not known.{did_you_mean(name, by_name)}")
    return by_name[name]


def set_pool(tx: Transaction, pool: Pool) -> None:
    check_name(pool.name, "A pool's name")
    check_text(pool.description, f"The description of pool {pool.name!r}")
    if not -1 <= pool.slots <= MAX_SLOTS:
        raise InvalidError(
            f"Pool {pool.name!r} cannot have {pool.slots} slots. "
            f"Give 0 to {MAX_SLOTS:,}, or -1 for no limit."
        )
    pools.put_pool(tx, pool)
    leave_nudge(tx, Nudge())


def add_pool(tx: Transaction, pool: Pool) -> None:
    if any(each.name == pool.name for each in pools.list_pools(tx)):
        raise ConflictError(
            f"Pool {pool.name!r} exists already. Change it, or choose another name."
        )
    set_pool(tx, pool)


def delete_pool(tx: Transaction, name: str) -> Pool:
    if name == DEFAULT_POOL:
        raise InvalidError(f"{DEFAULT_POOL} cannot be deleted. Set its slots instead.")
    pool = require_pool(tx, name)
    pools.delete_pool(tx, name)
    leave_nudge(tx, Nudge())
    return pool
