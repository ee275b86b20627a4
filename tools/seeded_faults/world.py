"""One seed: a storm of faults, then calm, then the final judgement."""

import contextlib
import itertools
import logging
import os
from dataclasses import dataclass
from functools import partial
from unittest import mock

from headwater.model.base import encode
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.verify import verify_promises
from tools.seeded_faults import (
    broker,
    connections,
    ending,
    processes,
    schedulers,
    user_code,
    users,
    workers,
)
from tools.seeded_faults.journal import shared_journal
from tools.seeded_faults.ledger import Ledger
from tools.seeded_faults.projects import LONGEST_WAIT_SECONDS, POOL, Project
from tools.seeded_faults.timeline import Timeline, Violation
from tools.seeded_faults.upheavals import upheavals_of

_LOST_RING = "wake-up is lost"
_RATES = {
    _LOST_RING: 0.4,
    processes.NO_FORK: 0.08,
    processes.SLOW_FORK: 0.2,
    processes.SLOW_IMPORT: 0.15,
    processes.DIES: 0.1,
    processes.REPEATS: 0.2,
    processes.IGNORES_KILL: 0.8,
    processes.CRASH_IN_EFFECTS: 0.02,
    schedulers.SLOW_TURN: 0.15,
    schedulers.FREEZES_AFTER_COMMIT: 0.02,
    user_code.HANGS: 0.4,
    user_code.TRIGGERS_DIE: 0.15,
    user_code.FIRES_TWICE: 0.6,
    user_code.ALERT_FAILS: 0.3,
    users.POSTS_TWICE: 0.2,
    broker.LOST: 0.2,
    broker.DOUBLED: 0.4,
    broker.DELAYED: 0.2,
    broker.CALL_LOST: 0.08,
    broker.ANSWER_LOST: 0.08,
    workers.DECLINES: 0.1,
}
"""A seed has some of these kinds, as a fault that always strikes hides those behind it."""
_STORM_SECONDS = 20
_LEASE_SECONDS = 5
_LONG_OUTAGE_SECONDS = 6
"""The scheduler cannot overlook one that is longer, even if it is slow to wake."""
_PATIENCE_SECONDS = 90
"""Something is stuck if nothing has changed for this long. The longest back-off is a minute."""
_MOST_STEPS = 3000


@dataclass(frozen=True)
class Result:
    seed: int
    violation: Violation | None
    counts: dict
    trace: list | None
    transactions: int


def has_remote_workers(seed):
    return seed % 16 in (1, 2)


def has_a_standby(seed):
    return seed % 16 in (2, 3)


def play(seed, tracing=False, only_fault=None):
    """With `only_fault`, the number of a transaction and its fate, no other commit goes wrong."""
    world = World(seed, tracing, only_fault)
    violation = None
    with world.surroundings():
        try:
            world.storm()
            world.calm()
            if seed % 3 == 0:
                world.look_again()
            world.verify()
        except Violation as broken:
            violation = broken
        except Exception as error:
            violation = Violation("contained", f"{type(error).__name__}: {error}")
            violation.__cause__ = error
    return Result(seed, violation, world.time.counts, world.time.trace, world.transactions)


class World:
    def __init__(self, seed, tracing, only_fault):
        self.time = time = Timeline(seed, tracing)
        self.journal = shared_journal()
        self.journal.reset()
        self._is_large = time.chance(0.25)
        """Most plays are small, as many small ones find more than a few large ones."""
        self.project = Project(time.rng, time.rng.choice((3, 4) if self._is_large else (1, 2)))
        self.settings = Settings(
            os.devnull,
            "",
            RunnerSettings(os.devnull, os.devnull),
            parallelism=time.rng.choice((1, 2, 3, 8)),
            alerts=("json://pager",),
            worker_timeout_seconds=workers.TIMEOUT_SECONDS,
        )
        self.pids, self.labels = itertools.count(1), itertools.count(1)
        self.processes, self.lives = {}, []
        self.ledger = Ledger(self)
        self.users = users.Users(self)
        self.cut_off, self.outages = {}, []
        """Until when the store is away: for a party, or under None for all."""
        self.has_standby, has_workers = has_a_standby(seed), has_remote_workers(seed)
        self.broker = broker.Broker(self) if has_workers else None
        self.server = broker.Server(self) if has_workers else None
        self.workers, self._worker_names = [], itertools.count(1)
        self._only_fault, self._fates = only_fault, ()
        self.transactions, self._names = 0, itertools.count(1)
        self._standing_still = False
        self.imports_lazily = not self.has_standby and time.chance(0.5)

    @contextlib.contextmanager
    def surroundings(self):
        """The lock and the socket are replaced, and no error may hide in the product's log."""
        log, handler = logging.getLogger("headwater"), _Alarm()
        level = log.level
        log.setLevel(logging.DEBUG)
        log.addHandler(handler)
        try:
            with (
                mock.patch("headwater.scheduler.loop.take_seat", lambda store: store.seat),
                mock.patch("headwater.store.bells.ring", self._ring),
            ):
                yield
        finally:
            log.removeHandler(handler)
            log.setLevel(level)

    def storm(self):
        time, rng = self.time, self.time.rng
        time.note("settings", "parallelism {}", self.settings.parallelism)
        for dag in self.project.dags.values():
            self.describe(dag)
        self.users.resize_pool(rng.choice((2, 3)))
        time.rates = {kind: rate for kind, rate in _RATES.items() if time.chance(0.5)}
        if self.has_standby and schedulers.FREEZES_AFTER_COMMIT in time.rates:
            time.rates[schedulers.FREEZES_AFTER_COMMIT] *= 5
        self._fates = [fate for fate in connections.FATES if time.chance(0.5)]
        upheavals = [partial(self._when_busy, each, self) for each in upheavals_of(self)]
        meddlings = [partial(self._when_busy, each) for each in self.users.meddlings]
        for actions, most in (([self.users.post], 4), (meddlings, 3), (upheavals, 2)):
            chosen = rng.sample(actions, min(len(actions), 3))
            for _ in range(rng.randint(1, most * (1 + self._is_large))):
                time.after(rng.uniform(0.1, 0.7 * _STORM_SECONDS), rng.choice(chosen))
        for host in range(1 + self.has_standby):
            self._start(host)
        if self.broker:
            time.count("plays with workers")
            self.start_worker()
            self.start_worker()
        if self.has_standby:
            time.count("plays with a standby")
        time.after(_STORM_SECONDS, self._stop_faults)
        time.run_for(_STORM_SECONDS)

    def _when_busy(self, action, *arguments):
        """A fault mostly waits for something to harm."""
        if self.time.seconds >= _STORM_SECONDS:
            return
        if self.ledger.holding or self.time.chance(0.05):
            action(*arguments)
        else:
            self.time.after(0.4, self._when_busy, action, *arguments)

    def _stop_faults(self):
        self.time.note("", "THE FAULTS STOP")
        self.time.rates, self._fates = {}, ()
        self.time.set_right()

    def calm(self):
        """Only what rightly waits for a person is helped: any nudge could hide a lost wake-up."""
        time, ledger = self.time, self.ledger
        while True:
            time.run_for(2)
            quiet_seconds = time.seconds - max(ledger.last_change_seconds, _STORM_SECONDS)
            if quiet_seconds < 2 or self.users.retrying or self._help():
                continue
            left = ending.unfinished(self)
            settled = not any(life.frozen or life.executor.is_importing for life in self.lives)
            if left is None and settled and quiet_seconds > LONGEST_WAIT_SECONDS:
                return
            if quiet_seconds > _PATIENCE_SECONDS:
                raise Violation("nothing stuck", left)

    def _help(self):
        commits = self.time.counts["work", "requests acknowledged"]
        for dag in list(self.ledger.dags.values()):
            if dag.is_paused:
                self.users.unpause(dag.dag_id)
        if self.ledger.pools[POOL].slots < 2:
            self.users.resize_pool(2)
        for dag_run_id in ending.held_by_a_failure(self)[:1]:
            self.users.mark_run(dag_run_id, "success")
        return self.time.counts["work", "requests acknowledged"] > commits

    def look_again(self):
        """A scheduler that reads the store afresh must find nothing that the last overlooked."""
        before = (dict(self.ledger.runs), dict(self.ledger.deliveries))
        self.time.note("", "ALL IS DONE; A NEW SCHEDULER LOOKS AGAIN")
        self.imports_lazily = False
        self.ledger.leader.stop()
        self.time.run_for(2.5)
        if before != (self.ledger.runs, self.ledger.deliveries):
            raise Violation("nothing stuck", "a restart found work that was left waiting")

    def verify(self):
        with self.journal.database.read() as tx:
            for breach in verify_promises(tx).breaches:
                raise Violation("db verify", f"{breach.check}: {breach.message} {breach.rows}")

    def describe(self, dag):
        if self.time.trace is not None:
            self.time.note(dag.description, "{}", _described(dag))

    def count_step(self):
        self.time.count("steps")
        if self.time.counts["work", "steps"] > _MOST_STEPS:
            raise Violation("nothing stuck", "the scheduler never comes to rest")

    def next_fate(self):
        number, self.transactions = self.transactions, self.transactions + 1
        if self._only_fault is not None:
            return self._only_fault[1] if number == self._only_fault[0] else None
        if self._fates and self.time.chance(0.015 * len(self._fates)):
            return self.time.rng.choice(self._fates)
        return None

    def reload(self, file):
        for life in self.lives:
            life.executor.reload(file)

    def _start(self, host):
        life = schedulers.Life(self, f"scheduler {next(self._names)}", host)
        self.lives.append(life)
        life.start()

    def ended(self, life):
        self.lives.remove(life)
        self.time.after(self.time.rng.uniform(0.1, 2), self._replace, life.host)

    def _replace(self, host):
        if self.has_standby:
            self._start(host)
        elif self.ledger.leader not in self.lives:
            self._start(self.ledger.leader.host if self.ledger.leader else host)

    def froze(self, life):
        """Without a standby, a newcomer takes the lease unasked, which tests the lease alone."""
        if not self.has_standby:
            self.time.after(_LEASE_SECONDS, self._take_over, life)

    def _take_over(self, life):
        if life.frozen and self.ledger.leader is life:
            self._start(life.host + 1)

    def stand_still(self, life):
        """Within its call. Calls nest, so only one scheduler at a time can."""
        if not self._standing_still:
            self._standing_still = True
            self.time.run_for(life.freeze())
            self._standing_still = False

    def start_worker(self):
        self.workers.append(workers.Worker(self, next(self._worker_names)))
        self.broker.deliver()

    def reaches_store(self, party):
        return self.time.seconds >= max(self.cut_off.get(None, 0), self.cut_off.get(party, 0))

    def note_outage(self, seconds):
        """Of the store or the server. No heartbeat gets through meanwhile."""
        self.outages.append((self.time.seconds, self.time.seconds + seconds))

    def long_outage_ended_at(self):
        now = self.time.seconds
        ends = (
            min(end, now)
            for start, end in self.outages
            if min(end, now) - start > _LONG_OUTAGE_SECONDS
        )
        return max(ends, default=0.0)

    def _ring(self, address):
        if not self.time.strikes(_LOST_RING):
            for life in self.lives:
                if life.name == address:
                    life.ring()


class _Alarm(logging.Handler):
    """The scheduler survives its own errors, and only logs them."""

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        deposed = "taken over" in str(error)
        if error and not isinstance(error, connections.Glitch) and not deposed:
            raise Violation("no error", f"{record.getMessage()} {error!r}") from error


def _described(dag):
    return encode(dag).decode().replace('"', "")
