"""One scheduler's way from standing by to leading. A deposed leader begins a new candidacy."""

import os
import secrets
import time
from collections.abc import Callable

from headwater.model.errors import ConflictError, DeposedError, UnavailableError
from headwater.rules.succession import Vigil, after_look, after_outage
from headwater.scheduler.steps import HOSTNAME
from headwater.store import backends, schedulers
from headwater.store.database import Database, Transaction
from headwater.store.schedulers import Leader

_LOOK_SECONDS = 0.25
_BEAT_SECONDS = 0.5
_LONE_BEAT_SHARE = 0.4
_SURE_SHARE = 0.5
"""Of `takeover_seconds`: for this long after a beat began, nobody else can be leading."""


def steady_clock() -> float:
    """It goes on while the machine sleeps, where the system has such a clock."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Candidacy:
    """`beat` is to be called every `pause_seconds`, and may be called from another thread."""

    def __init__(
        self, database: Database, takeover_seconds: float, clock: Callable[[], float] = steady_clock
    ) -> None:
        self.id = secrets.token_hex(8)
        self.is_loaded = False
        self.leads = False
        self._database, self._takeover_seconds, self._clock = database, takeover_seconds, clock
        self._line = schedulers.Line(database)
        self._seen: tuple[Leader | None, Vigil] | None = None
        self._vigil = Vigil()
        self._sure_until = -1.0
        self._enrolled = 0

    @property
    def leader(self) -> Leader | None:
        """The other scheduler that was last seen to lead."""
        return self._seen[0] if self._seen else None

    @property
    def pause_seconds(self) -> float:
        """A leader that nobody watches beats only often enough to stay sure of its lead."""
        if not self.leads:
            return _LOOK_SECONDS
        return _LONE_BEAT_SHARE * self._takeover_seconds if self._enrolled == 1 else _BEAT_SECONDS

    @property
    def has_heard_the_leader(self) -> bool:
        return self._vigil.has_heard_a_beat

    @property
    def may_lead(self) -> bool:
        if (seen := self._seen) is None:
            return False
        leader, vigil = seen
        return leader is None or _has_expired(leader, vigil) or _has_ended(leader)

    def beat(self) -> None:
        """Tell the store that this scheduler lives; as a standby, also look at the leader."""
        if self.leads:
            self._beat_as_leader()
            return
        try:
            leader = self._beat_as_standby()
        except UnavailableError:
            self._seen, self._vigil = None, after_outage()
            raise
        if leader is not None and leader.id == self.id:
            leader = None  # Its own claim went through, though the answer may have been lost.
        if leader is not None:
            self._vigil = after_look(self._vigil, leader.id, leader.beats, self._clock())
        self._seen = leader, self._vigil

    def clear_the_way(self) -> None:
        """Free the seat and the write lock, which a frozen leader may hold."""
        leader, vigil = self._seen or (None, Vigil())
        if self._database.sqlite_file:
            return
        silent = (leader.id, leader.beats) if leader and _has_expired(leader, vigil) else ("", 0)
        with self._line.use() as tx:
            backends.end_silent_schedulers(tx.connection, *silent)

    def claim(self, tx: Transaction) -> None:
        """In the transaction that writes the lease. Raises `ConflictError` if another leads."""
        seen, vigil = self._seen or (None, Vigil())
        now = schedulers.find_leader(tx)
        if now is None or now.id == self.id:
            return
        is_out = seen and seen.id == now.id and (_has_expired(seen, vigil) or _has_ended(seen))
        if not (seen and is_out and schedulers.unseat(tx, seen)):
            raise ConflictError(f"The scheduler on {now.hostname} (process {now.pid}) leads.")

    def confirm(self) -> None:
        """Returns only if this scheduler leads at this moment. It seldom needs to ask the store."""
        if self._clock() >= self._sure_until:
            self._beat_as_leader()
        if self._clock() >= self._sure_until:
            raise UnavailableError(f"The store {self._database.label} is too slow to answer.")

    def withdraw(self) -> None:
        try:
            with self._line.use() as tx:
                schedulers.withdraw(tx, self.id)
        finally:
            self._line.close()

    def _beat_as_leader(self) -> None:
        began = self._clock()
        with self._line.use() as tx:
            self._enrolled = enrolled = schedulers.beat_as_leader(tx, self.id, self.is_loaded)
        if not enrolled:
            self._sure_until = -1.0
            raise DeposedError
        self._sure_until = began + _SURE_SHARE * self._takeover_seconds

    def _beat_as_standby(self) -> Leader | None:
        with self._line.use() as tx:
            if not schedulers.beat(tx, self.id, self.is_loaded):
                who = (self.id, HOSTNAME, os.getpid(), self._database.session_name)
                schedulers.enrol(tx, *who, self._takeover_seconds)
            return schedulers.find_leader(tx)


def _has_expired(leader: Leader, vigil: Vigil) -> bool:
    return vigil.silence_seconds >= leader.takeover_seconds


def _has_ended(leader: Leader) -> bool:
    """Seen from the same machine. If it is only out of sight, its seat is still taken."""
    if leader.hostname != HOSTNAME:
        return False
    try:
        os.kill(leader.pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
