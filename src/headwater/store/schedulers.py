"""The schedulers that lead or stand by, and their beats.

A beat takes no turn at the write lock, so neither a long turn nor another writer holds it up.
"""

import contextlib
import threading
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from headwater.model.metrics import SchedulerStatus
from headwater.store.columns import Moment
from headwater.store.database import Database, Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import lease, scheduler

_FORGOTTEN_AFTER = timedelta(hours=1)
_C = scheduler.c
_NOW = sa.func.now(type_=Moment())
_BEATING = (
    scheduler.update()
    .where(_C.id == sa.bindparam("who"))
    .values(beats=_C.beats + 1, beat_at=_NOW, loaded=sa.bindparam("is_loaded"))
)
_BEAT = Prepared(_BEATING)
_BEAT_AS_LEADER = Prepared(
    _BEATING.where(_C.id.in_(sa.select(lease.c.holder))).returning(
        sa.select(sa.func.count()).select_from(scheduler.alias("everyone")).scalar_subquery()
    )
)


class Leader(NamedTuple):
    id: str
    hostname: str
    pid: int
    beats: int
    takeover_seconds: float


_LEADER = Prepared(sa.select(*(_C[name] for name in Leader._fields)).where(_C.id == lease.c.holder))


class Line:
    """A connection for beats alone, on which each statement commits at once. Threads share it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sa.Connection | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def use(self) -> Iterator[Transaction]:
        if self._database.sqlite_file:
            with self._database.write() as tx:
                yield tx
            return
        with self._lock, self._database.outages():
            try:
                yield Transaction(self._connection or self._connect(), self._database.cipher)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()

    def _connect(self) -> sa.Connection:
        self._connection = self._database.engine.connect()
        self._connection.execution_options(isolation_level="AUTOCOMMIT")
        # A beat that is lost in a crash costs nothing, and a slow disk must not delay one.
        self._connection.exec_driver_sql("SET synchronous_commit = off")
        return self._connection


def enrol(
    tx: Transaction, who: str, hostname: str, pid: int, sessions: str, takeover_seconds: float
) -> None:
    long_ago = tx.execute(sa.select(_NOW)).scalar_one() - _FORGOTTEN_AFTER
    is_forgotten = sa.and_(_C.beat_at < long_ago, _C.id.not_in(sa.select(lease.c.holder)))
    tx.execute(scheduler.delete().where(is_forgotten))
    row = {"id": who, "hostname": hostname, "pid": pid, "sessions": sessions, "loaded": False}
    beats = {"beats": 0, "beat_at": _NOW, "takeover_seconds": takeover_seconds}
    tx.execute(scheduler.insert().values(**row, **beats))


def beat(tx: Transaction, who: str, is_loaded: bool) -> bool:
    """False if it is not enrolled."""
    return bool(tx.execute(_BEAT, {"who": who, "is_loaded": is_loaded}).rowcount)


def beat_as_leader(tx: Transaction, who: str, is_loaded: bool) -> int:
    """Gives the number of schedulers that are enrolled, or 0 if another has taken over."""
    return int(tx.execute(_BEAT_AS_LEADER, {"who": who, "is_loaded": is_loaded}).scalar() or 0)


def find_leader(tx: Transaction) -> Leader | None:
    row = tx.execute(_LEADER).first()
    return None if row is None else Leader(*row)


def unseat(tx: Transaction, leader: Leader) -> bool:
    """False if it has beaten since. The row's lock decides between this and a beat under way."""
    unchanged = (_C.id == leader.id, _C.beats == leader.beats)
    return bool(tx.execute(scheduler.delete().where(*unchanged)).rowcount)


def withdraw(tx: Transaction, who: str) -> None:
    tx.execute(scheduler.delete().where(_C.id == who))


def list_schedulers(tx: Transaction) -> list[SchedulerStatus]:
    """The leader, then the standbys that are beating. Silence is by the database's clock."""
    leads = _C.id.in_(sa.select(lease.c.holder))
    query = sa.select(_C.hostname, _C.pid, leads, _C.loaded, _NOW, _C.beat_at, _C.takeover_seconds)
    found = [
        SchedulerStatus(hostname, pid, bool(is_leader), loaded, silence, silence < 2 * patience)
        for hostname, pid, is_leader, loaded, now, beat_at, patience in tx.execute(query)
        for silence in [max((now - beat_at).total_seconds(), 0.0)]
    ]
    shown = (each for each in found if each.leads or each.is_live)
    return sorted(shown, key=lambda each: (not each.leads, each.hostname, each.pid))
