"""Who schedules. Every write of a scheduler first checks that it still holds the lease."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.errors import ConflictError
from headwater.model.metrics import Tally
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import lease

HEARTBEAT = timedelta(seconds=5)

_NAME = "scheduler"
_HOLDER = Prepared(sa.select(lease.c.holder))
_RENEW = Prepared(lease.update())


class Lease(Record, frozen=True):
    holder: str
    hostname: str
    pid: int
    heartbeat_at: datetime
    ready: bool
    """The DAG files have been loaded."""
    bell: str
    parallelism: int
    tally: Tally = Tally()

    def is_live(self, now: datetime) -> bool:
        return now - self.heartbeat_at < 4 * HEARTBEAT


def current_lease(tx: Transaction) -> Lease | None:
    row = tx.execute(sa.select(*(lease.c[name] for name in Lease.__struct_fields__))).first()
    return None if row is None else Lease(*row)


def write_lease(tx: Transaction, held: Lease) -> None:
    values = {name: getattr(held, name) for name in Lease.__struct_fields__}
    if not tx.execute(_RENEW, values).rowcount:
        tx.execute(lease.insert(), {"name": _NAME, **values})


def check_lease(tx: Transaction, holder: str) -> None:
    if tx.execute(_HOLDER).scalar() != holder:
        raise ConflictError("Another scheduler has taken over this store, so this one stops.")


def release_lease(tx: Transaction, holder: str) -> None:
    tx.execute(lease.delete().where(lease.c.holder == holder))
