"""One life of the real `Scheduler`, from its start to its crash, its shutdown or its dismissal."""

from headwater.model.errors import ConflictError, UnavailableError
from headwater.operations.answers import answer
from headwater.scheduler.loop import Scheduler
from tools.seeded_faults.connections import Connection, Crash
from tools.seeded_faults.processes import Asleep, Executor
from tools.seeded_faults.task_promises import check_fenced_are_killed
from tools.seeded_faults.timeline import Violation

SLOW_TURN = "scheduler is slow to wake"
FREEZES_AFTER_COMMIT = "scheduler freezes between a commit and its effects"

_TURN_SECONDS = 0.001


class Seat:
    """In place of the lock and the socket. The lock is always granted, so only the lease fences."""

    def __init__(self, address):
        self.address = address

    def fileno(self):
        return -1

    def was_rung(self):
        return False

    def close(self):
        """There is nothing to give back."""


class Life:
    def __init__(self, world, name, host):
        self.world, self.time, self.name, self.host = world, world.time, name, host
        self.alive, self.frozen, self.starting, self.closing = True, False, True, False
        self._scheduler = None
        self._alarm, self._roused = 0, False
        self.executor = Executor(world, self)
        self._store = Connection(world, self)
        self._store.after_commit = self._may_freeze
        self._store.seat = Seat(name)

    def __str__(self):
        return self.name

    def start(self):
        self.time.note(self, "starts on host {}", self.host)
        try:
            self._scheduler = Scheduler(
                self.world.settings,
                self._store,
                self.executor,
                lambda tx, query: answer(tx, query, self.time.now),
                lambda happening: None,
                clock=lambda: self.time.now,
            )
        except (Crash, UnavailableError):
            self.crash()
            return
        self.starting = self._roused = False
        self.rouse()

    def rouse(self):
        if not self._roused:
            self._roused = True
            slow = self.time.strikes(SLOW_TURN, self)
            self._set_alarm(self.time.rng.uniform(0.1, 1.5) if slow else 0)

    def _set_alarm(self, seconds):
        self._alarm += 1
        self.time.after(max(seconds, _TURN_SECONDS), self._step, self._alarm)

    def _step(self, alarm):
        """A turn, and then the start of the next, which says how long it would sleep."""
        if alarm != self._alarm or self.frozen or self.starting or not self.alive:
            return
        self._roused, self.executor.woken, self._store.may_glitch = False, True, True
        self.world.count_step()
        try:
            self._scheduler.step()
            if self._store.went_well and self.world.ledger.leader is self and not self._roused:
                check_fenced_are_killed(self.world.ledger, self.executor.processes.values())
            self._store.may_glitch = False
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
        try:
            self._scheduler.close()
        except Crash:
            self.executor.abandon()
        self.alive = False
        self.world.ended(self)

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
