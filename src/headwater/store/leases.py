"""Who schedules. Every write of a scheduler first checks that it still holds the lease."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.errors import DeposedError
from headwater.model.metrics import SchedulerStatus, Tally
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schedulers import list_schedulers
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
    stopping: bool = False
    """It starts nothing more, but only it can store the results of the tasks on its machine."""
    schedulers: tuple[SchedulerStatus, ...] = ()
    """On PostgreSQL: the holder, then the standbys. They are not stored with the lease."""

    def is_live(self, now: datetime) -> bool:
        """A holder that beats is judged by the database's clock, as it may be on any machine."""
        if self.schedulers and self.schedulers[0].leads:
            return self.schedulers[0].is_live
        return now - self.heartbeat_at < 4 * HEARTBEAT

    def is_healthy(self, now: datetime) -> bool:
        return self.ready and not self.stopping and self.is_live(now)

    def everyone(self, now: datetime) -> tuple[SchedulerStatus, ...]:
        """The holder, then the standbys."""
        if self.schedulers and self.schedulers[0].leads:
            return self.schedulers
        silence = max((now - self.heartbeat_at).total_seconds(), 0.0)
        own = SchedulerStatus(self.hostname, self.pid, True, self.ready, silence, self.is_live(now))
        return (own, *self.schedulers)


_STORED = Lease.__struct_fields__[:-1]


def current_lease(tx: Transaction) -> Lease | None:
    row = tx.execute(sa.select(*(lease.c[name] for name in _STORED))).first()
    if row is None:
        return None
    is_shared = tx.connection.dialect.name != "sqlite"
    return replace(Lease(*row), schedulers=tuple(list_schedulers(tx) if is_shared else ()))


def write_lease(tx: Transaction, held: Lease) -> None:
    values = {name: getattr(held, name) for name in _STORED}
    if not tx.execute(_RENEW, values).rowcount:
        tx.execute(lease.insert(), {"name": _NAME, **values})


def check_lease(tx: Transaction, holder: str) -> None:
    if tx.execute(_HOLDER).scalar() != holder:
        raise DeposedError


def release_lease(tx: Transaction, holder: str) -> None:
    tx.execute(lease.delete().where(lease.c.holder == holder))
