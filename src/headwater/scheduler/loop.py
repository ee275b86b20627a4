"""The scheduler: sleep until something happens, take one turn, carry out its effects."""

import contextlib
import logging
import os
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from msgspec.structs import replace

from headwater.executors.protocol import Broker, Executor
from headwater.model.errors import ConflictError, DeposedError, HeadwaterError, UnavailableError
from headwater.model.happenings import FileChanged, Happening, Trouble
from headwater.model.notices import Asked, Exited, Notice, ProcessId
from headwater.model.settings import Settings
from headwater.rules.tallies import Tallier
from headwater.scheduler import attempts, catalog, faults, mirror, planning, steps, waiting
from headwater.scheduler.board import Board
from headwater.scheduler.candidacy import Candidacy
from headwater.scheduler.file_conflicts import FileConflicts
from headwater.scheduler.steps import HOSTNAME, Answerer
from headwater.scheduler.triggers import Triggerer
from headwater.scheduler.turn import Roster, Situation, Subject, Turn
from headwater.store import leases, processes
from headwater.store.database import Database
from headwater.store.seats import Seat, free_lost_seat, take_seat

_POLL_SECONDS = 2.5
"""Backs up a bell that did not ring, and a wall clock that was set."""
_OUTAGE_RETRY_SECONDS = 0.5
_JUST_NOW = timedelta(milliseconds=100)
_SLOW_IMPORT_SECONDS = 10.0
"""A file that takes longer to import no longer keeps the scheduler from going on."""
_LOST = "Headwater stopped while it was running, so the attempt was lost."
_LOG = logging.getLogger(__name__)


def wall_clock() -> datetime:
    return datetime.now(UTC)


def _after_commit(effect: Callable[[], None]) -> None:
    """Its failure must neither cost the effects after it nor have the turn taken twice."""
    try:
        effect()
    except Exception:
        _LOG.exception("A step after a commit failed. The scheduler goes on.")


class Scheduler:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        executor: Executor,
        answer: Answerer,
        listener: Callable[[Happening], None],
        *,
        unattended: bool = True,
        broker: Broker | None = None,
        clock: Callable[[], datetime] = wall_clock,
        poll_seconds: float = _POLL_SECONDS,
        candidacy: Candidacy | None = None,
        news: Sequence[Notice] = (),
    ) -> None:
        """Takes the lease, or raises `ConflictError`. `news` is what it heard as a standby."""
        self._candidacy = candidacy
        self._owed: deque[Callable[[], None]] = deque()
        """The effects of committed turns that have yet to be carried out."""
        if candidacy is not None:
            candidacy.clear_the_way()
        self._database, self._answer, self._listener = database, answer, listener
        self._clock, self._poll_seconds = clock, poll_seconds
        self._seat: Seat | None = take_seat(database)
        self._situation = Situation(settings, executor, clock(), unattended, broker)
        self._roster, self._tallier = Roster(), Tallier()
        self._board: Board | None = None
        self._unread: list[Notice] = [*news]
        self._suspect: Subject | None = None
        self._turned_at = clock()
        self._ready = False
        self._outage: str | None = None
        self._conflicts = FileConflicts(self._situation)
        self._lease = leases.Lease(
            candidacy.id if candidacy else secrets.token_hex(8),
            HOSTNAME,
            os.getpid(),
            clock(),
            False,
            self._seat.address,
            settings.parallelism,
        )
        try:
            orphans = self._take_lease()
        except BaseException:
            self._seat.close()
            raise
        for orphan in orphans:
            executor.kill_orphan(orphan)
        self._situation.ended.extend(orphans)

    def _take_lease(self) -> list[ProcessId]:
        """Gives the processes that an earlier scheduler may have left on this machine."""
        with self._database.write() as tx:
            if self._candidacy is not None:
                self._candidacy.claim(tx)
            leases.write_lease(tx, self._lease)
            orphans = processes.list_processes(tx, HOSTNAME)
        if self._candidacy is not None:
            self._candidacy.leads = True
        return orphans

    @property
    def is_loaded(self) -> bool:
        """The DAG files have been loaded and stored."""
        return self._situation.first_loads_done

    def declare_ready(self) -> None:
        """Let the health check pass, from the next turn on."""
        self._ready = True

    @property
    def busy_processes(self) -> int:
        return sum(not isinstance(post.work, Triggerer) for post in self._roster.posts.values())

    @property
    def awaits_a_first_fork(self) -> bool:
        """Processes have been asked for, and none is there yet."""
        posts = self._roster.posts.values()
        return self.busy_processes > 0 and not any(post.process for post in posts)

    @property
    def is_idle(self) -> bool:
        """No run is running, and nothing is under way that could start one."""
        board = self._board
        if board is None or self._unread or self.busy_processes:
            return False
        return not (board.runs or board.is_dirty or board.due_callbacks)

    @property
    def is_stuck(self) -> bool:
        """Runs are running, but no process or timer is left that could move them."""
        board = self._board
        if board is None or self._unread or self._roster.posts or board.is_dirty:
            return False
        return bool(board.runs) and not (board.next_alarm() or self._roster.next_deadline())

    def drain(self) -> None:
        """Start no more runs or tasks. Safe to call from a signal handler."""
        self._situation.draining = True

    def step(self, wake_on: Sequence[int] = ()) -> None:
        """Wait for news, a timer or one of the descriptors, then take one turn."""
        listening = [*wake_on, self._seat.fileno()] if self._seat else wake_on
        self._unread += self._situation.executor.wait(self._patience_seconds(), listening)
        self._conflicts.hear(self._unread)
        try:
            self._confirm_lead()
            if self._listen() or not self._bury_quietly():
                self._take_turns()
        except UnavailableError as error:
            if self._outage is None:
                self._listener(Trouble(self._clock(), f"{error} Headwater waits for it."))
            self._outage = str(error)
            return
        for finding in self._conflicts.find_new():
            self._listener(FileChanged(self._clock(), finding.file or "", findings=(finding,)))
        if self._outage is not None:
            self._outage = None
            self._listener(Trouble(self._clock(), "The store is back."))

    def close(self) -> None:
        """End every process. What was running is lost, and is recorded as such if possible."""
        self.drain()
        self._owed.clear()
        self._situation.executor.close()
        ended = [post.process for post in self._roster.posts.values() if post.process]
        self._roster = Roster()
        with contextlib.suppress(HeadwaterError), self._transaction() as turn:
            attempts.rescue(turn, _LOST)
            processes.forget_processes(turn.tx, HOSTNAME, [*ended, *self._situation.ended])
            leases.release_lease(turn.tx, self._lease.holder)
        if self._seat is not None:
            self._seat.close()

    def _patience_seconds(self) -> float:
        if self._outage is not None or self._owed:
            return _OUTAGE_RETRY_SECONDS
        if self._board is None or self._board.is_dirty or self._is_lease_outdated:
            return 0.0
        if self._unread:
            return 0.0
        longest = self._poll_seconds if self.is_loaded and self._situation.unattended else 0.05
        alarms = (self._board.next_alarm(), self._roster.next_deadline())
        now = self._clock()
        return max(min([longest, *((at - now).total_seconds() for at in alarms if at)]), 0.0)

    def _listen(self) -> bool:
        """Whether the bell has rung."""
        if self._seat is None:
            self._seat = self._regain_seat()
        try:
            return self._seat.was_rung()
        except UnavailableError:
            seat, self._seat = self._seat, None
            seat.close()
            raise

    def _regain_seat(self) -> Seat:
        """After a break in the network, the server may still keep it for the lost connection."""
        try:
            return take_seat(self._database)
        except ConflictError:
            with self._database.read() as tx:
                leases.check_lease(tx, self._lease.holder)
            free_lost_seat(self._database)
            label = self._database.label
            raise UnavailableError(f"The store {label} still holds a lost connection.") from None

    def _bury_quietly(self) -> bool:
        """Take no turn if the only news is that tasks have gone whose reports were just stored."""
        board, posts = self._board, self._roster.posts
        if board is None or board.ready or board.due_callbacks or self._outage or self._owed:
            return False
        gone = {each.ticket for each in self._unread if isinstance(each, Exited)}
        if not gone or len(gone) < len(self._unread) or not self._situation.unattended:
            return False
        if abs(self._clock() - self._turned_at) > _JUST_NOW or not gone <= posts.keys():
            return False
        if not all(posts[t].done and isinstance(posts[t].work, attempts.Attempt) for t in gone):
            return False
        self._situation.ended.extend(filter(None, [posts.pop(ticket).process for ticket in gone]))
        self._unread = []
        return True

    def _take_turns(self) -> None:
        """One for all the news. If that fails, piece by piece, to find what is at fault."""
        try:
            self._turn(self._unread, batching=True)
            self._unread = []
            return
        except (UnavailableError, DeposedError):
            raise
        except Exception:
            _LOG.debug("A turn failed", exc_info=True)
        while self._unread:
            self._take_in_one(self._unread[0])
            del self._unread[0]
        self._persist(lambda: self._turn([]))

    def _take_in_one(self, notice: Notice) -> None:
        """Nothing is decided on it yet, so that a DAG that it wakes is not taken for its fault."""
        try:
            self._persist(lambda: self._take_in(notice))
        except (UnavailableError, DeposedError):
            raise
        except Exception as error:
            _LOG.debug("%r was refused", notice, exc_info=True)
            cause = faults.cause_of(error)
            if (other := faults.stand_in(notice, cause)) is not None:
                self._take_in(other)
            elif isinstance(notice, Asked):
                notice.reply(HeadwaterError(f"The store refused the request. {cause}"))
            else:
                raise

    def _take_in(self, notice: Notice) -> None:
        with self._transaction() as turn:
            steps.take_in(turn, [notice], self._answer)

    def _persist(self, attempt: Callable[[], None]) -> None:
        """Try until it works, setting aside each run or DAG that it fails on."""
        while True:
            try:
                return attempt()
            except (UnavailableError, DeposedError):
                raise
            except Exception as error:
                if (subject := self._suspect) is None:
                    raise
                _LOG.debug("%r is set aside", subject, exc_info=True)
                with self._transaction() as turn:
                    mirror.follow_nudges(turn)
                    if not faults.set_aside(turn, subject, faults.cause_of(error)):
                        raise

    def _turn(self, notices: Sequence[Notice], *, batching: bool = False) -> None:
        """With `batching` it is quicker, but cannot tell what it failed on."""
        with (
            self._transaction() as turn,
            turn.tx.batching() if batching else contextlib.nullcontext(),
        ):
            steps.take_in(turn, notices, self._answer)
            loaded = self._note_first_loads(turn)
            steps.decide(turn)
            if not self._situation.unattended and not turn.roster.posts and not turn.board.is_dirty:
                planning.end_bursts(turn)
                if not turn.board.is_dirty:
                    waiting.give_up_hopeless_waits(turn)
            lease = self._renew_lease(turn)
        self._lease, self._situation.first_loads_done = lease, loaded
        self._turned_at = turn.now

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Turn]:
        """If it fails, the roster stays as it was and the next one reads the board afresh."""
        self._carry_out()
        board, self._board, self._suspect, turn = self._board, None, None, None
        try:
            with self._database.write() as tx:
                leases.check_lease(tx, self._lease.holder)
                roster = self._roster.copy()
                turn = Turn(tx, self._clock(), board or Board(), roster, self._situation)
                if board is None:
                    mirror.fill_board(turn)
                    attempts.rescue(turn, _LOST)
                yield turn
        except Exception:
            if turn is not None:
                self._suspect = turn.subject
                for undo in reversed(turn.undoings):
                    undo()
                # The commit may have gone through unheard. Only then will they get their jobs.
                for work, forked in turn.spares_taken:
                    self._roster.adopt(work, forked.ticket)
                    self._unread.append(forked)
            raise
        self._board, self._roster = turn.board, turn.roster
        self._owed.extend(turn.effects)
        for happening in turn.happenings:
            self._tallier.count(happening)
            self._owed.append(partial(self._listener, happening))
        # The turn is committed, and must not be taken again. What is left waits for the next.
        with contextlib.suppress(UnavailableError):
            self._carry_out()

    def _carry_out(self) -> None:
        """It may have been frozen since the commit, or since the last effect."""
        while self._owed:
            self._confirm_lead()
            _after_commit(self._owed.popleft())

    def _confirm_lead(self) -> None:
        if self._candidacy is not None:
            self._candidacy.confirm()

    def _note_first_loads(self, turn: Turn) -> bool:
        situation = self._situation
        if self.is_loaded:
            return True
        if not situation.executor.is_settled(_SLOW_IMPORT_SECONDS):
            return False
        situation.late_at_start = set(situation.executor.files() or ()) - situation.loads.keys()
        catalog.forget_absent_files(turn)
        return True

    @property
    def _is_lease_outdated(self) -> bool:
        return (self._lease.ready, self._lease.stopping) != (self._ready, self._situation.draining)

    def _renew_lease(self, turn: Turn) -> leases.Lease:
        age = abs(turn.now - self._lease.heartbeat_at)
        due = age >= leases.HEARTBEAT and age.total_seconds() >= self._poll_seconds
        if not (due or self._is_lease_outdated):
            return self._lease
        lease = replace(
            self._lease,
            heartbeat_at=turn.now,
            ready=self._ready,
            stopping=self._situation.draining,
            tally=self._tallier.tally(),
        )
        leases.write_lease(turn.tx, lease)
        # One that tasks share has ended for each of them, and may be running the next.
        at_work = {post.process for post in turn.roster.posts.values()}
        ended = [each for each in dict.fromkeys(self._situation.ended) if each not in at_work]
        processes.forget_processes(turn.tx, HOSTNAME, ended)
        turn.board.noted_processes.difference_update(ended)
        turn.effects.insert(0, self._situation.ended.clear)
        return lease
