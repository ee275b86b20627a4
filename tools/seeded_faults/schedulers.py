"""One life of a real scheduler: standing by if there are several, leading, and its end."""

import contextlib

from headwater.model.errors import ConflictError, UnavailableError
from headwater.operations.answers import answer
from headwater.scheduler.candidacy import Candidacy
from headwater.scheduler.loop import Scheduler
from headwater.scheduler.standby import Standby
from tools.seeded_faults.connections import Connection, Crash
from tools.seeded_faults.processes import Asleep, Executor
from tools.seeded_faults.task_promises import check_fenced_are_killed
from tools.seeded_faults.timeline import Violation

SLOW_TURN = "scheduler is slow to wake"
FREEZES_AFTER_COMMIT = "scheduler freezes between a commit and its effects"

_TURN_SECONDS = 0.001
_BEAT_SECONDS = 0.95


class Seat:
    """In place of the lock and the socket. The lock is always granted, so only the lease fences."""

    def __init__(self, address):
        self.address, self.rung = address, False

    def fileno(self):
        return -1

    def was_rung(self):
        rung, self.rung = self.rung, False
        return rung

    def close(self):
        """There is nothing to give back."""


class Life:
    def __init__(self, world, name, host):
        self.world, self.time, self.name, self.host = world, world.time, name, host
        self.alive, self.frozen, self.closing = True, False, False
        self.born_at, self.missed_a_beat = self.time.seconds, False
        self._scheduler = self._candidacy = None
        self._alarm, self._roused = 0, False
        self.executor = Executor(world, self)
        self._store = Connection(world, self)
        self._store.after_commit = self._may_freeze
        self._store.seat = Seat(name)

    def __str__(self):
        return self.name

    @property
    def starting(self):
        """It has yet to lead."""
        return self._scheduler is None

    def start(self):
        self.time.note(self, "starts on host {}", self.host)
        if self.world.has_standby:
            line = Connection(self.world, self, is_reliable=True)
            takeover_seconds = self.world.settings.takeover_seconds
            self._candidacy = Candidacy(line, takeover_seconds, lambda: self.time.seconds)
            self._standby = Standby(self._store, self.executor, self._answer)
            self._beat()
            return
        try:
            self._lead()
        except (Crash, UnavailableError):
            self.crash()

    def _answer(self, tx, query):
        return answer(tx, query, self.time.now)

    def _beat(self):
        if not self.alive:
            return
        self.time.after(_BEAT_SECONDS, self._beat)
        if self.frozen:
            self.missed_a_beat = True
            return
        try:
            with contextlib.suppress(UnavailableError, ConflictError):
                self._candidacy.beat()
                self.missed_a_beat = False
                if self.starting:
                    self._stand_by()
        except Crash:
            self.crash()

    def _stand_by(self):
        self.executor.woken = True
        self._standby.step(0)
        if self._candidacy.may_lead:
            self._lead(candidacy=self._candidacy, news=self._standby.hand_over())

    def _lead(self, **more):
        self._scheduler = Scheduler(
            self.world.settings,
            self._store,
            self.executor,
            self._answer,
            lambda happening: None,
            clock=lambda: self.time.now,
            broker=self.world.broker,
            **more,
        )
        self.executor.check_for_orphans()
        self._roused = False
        self.rouse()

    def ring(self):
        self._store.seat.rung = True
        self.rouse()

    def rouse(self):
        if not (self._roused or self.starting):
            self._roused = True
            slow = self.time.strikes(SLOW_TURN, self)
            self._set_alarm(self.time.rng.uniform(0.1, 1.5) if slow else 0)

    def _set_alarm(self, seconds):
        self._alarm += 1
        self.time.after(max(seconds, _TURN_SECONDS), self._step, self._alarm)

    def _step(self, alarm):
        """A turn, and then the start of the next, which says how long it would sleep."""
        if alarm != self._alarm or self.frozen or not self.alive:
            return
        self._roused, self.executor.woken = False, True
        self._store.may_glitch, self._store.went_well = True, False
        self.world.count_step()
        try:
            self._scheduler.step()
            if self._store.went_well and self.world.ledger.leader is self and not self._roused:
                check_fenced_are_killed(self.world.ledger, self.executor.processes.values())
            self._scheduler.step()
        except Asleep as asleep:
            if not self._roused:
                self._set_alarm(asleep.seconds)
        except Crash:
            self.crash()
        except ConflictError as error:
            if self.world.ledger.leader is self:
                raise Violation("contained", f"{self} stopped: {error}") from error
            self.time.count("deposed schedulers that woke")
            self.stop()

    def crash(self):
        self.alive = False
        self.executor.abandon()
        self.world.ended(self)

    def stop(self):
        """As on a second Ctrl-C."""
        self.time.note(self, "stops")
        self.closing, self._store.may_glitch = True, False
        with contextlib.suppress(Crash, UnavailableError):
            if self._scheduler is not None:
                self._scheduler.close()
            if self._candidacy is not None:
                self._candidacy.withdraw()
        self.crash()

    def freeze(self):
        """Gives the seconds until it thaws. Its lease may run out before that."""
        seconds = self.time.rng.uniform(1, 12)
        self.frozen = True
        self.time.after(seconds, self._thaw)
        self.world.froze(self)
        return seconds

    def _thaw(self):
        self.time.note(self, "wakes up")
        self.frozen = self._roused = False
        self.rouse()

    def _may_freeze(self):
        if not (self.starting or self.closing) and self.time.strikes(FREEZES_AFTER_COMMIT, self):
            self.world.stand_still(self)
