"""An executor with no processes and a clock of its own, which leaps to whatever is next."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta

from headwater.executors.protocol import Code
from headwater.model.framing import Question
from headwater.model.jobs import CancelTrigger, Job, JobReport, SendAlert, StartTrigger
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Exited, Forked, Loaded, Notice, ProcessId

Performer = Callable[[int, Job], None]
"""Given a ticket and its job, it says what becomes of them through `ask` and `report`."""


def _ignore(answer: object) -> None:
    return None


class VirtualExecutor:
    def __init__(self, loads: Sequence[FileLoad], now: datetime, perform: Performer) -> None:
        self.now = now
        self.horizon = now
        """The clock never goes past this."""
        self.at_rest = False
        """The last wait found nothing left to do before the horizon."""
        self._perform = perform
        self._files = [load.file for load in loads]
        self._ready: deque[Notice] = deque(Loaded(load) for load in loads)
        self._later: list[tuple[datetime, int, Asked]] = []
        self._order = itertools.count()
        self._alive: set[int] = set()

    def ask(
        self, ticket: int, question: Question, after: timedelta, then: Callable[[object], None]
    ) -> None:
        asked = Asked(ticket, question, then)
        heapq.heappush(self._later, (self.now + after, next(self._order), asked))

    def report(self, ticket: int, report: Question, after: timedelta = timedelta()) -> None:
        """The process's last word. It ends without waiting for the answer, which saves a turn."""
        self.ask(ticket, report, after, _ignore)

    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        self.at_rest = False
        if not self._ready and timeout_seconds > 0:
            self._leap(timeout_seconds)
        while self._later and self._later[0][0] <= self.now:
            asked = heapq.heappop(self._later)[2]
            if asked.ticket is not None and asked.ticket in self._alive:
                self._ready.append(asked)
                if asked.reply is _ignore:
                    self._end(asked.ticket, "exited with code 0")
        notices, self._ready = list(self._ready), deque()
        return notices

    def _leap(self, timeout_seconds: float) -> None:
        target = min(self._later[0][0], self.horizon) if self._later else self.horizon
        if timeout_seconds < (target - self.now).total_seconds():
            target = self.now + timedelta(seconds=timeout_seconds)
        is_due = bool(self._later) and self._later[0][0] <= target
        self.at_rest = self.now >= self.horizon and not is_due
        self.now = max(self.now, target)

    def _end(self, ticket: int, how: str) -> None:
        if ticket in self._alive:
            self._alive.remove(ticket)
            self._ready.append(Exited(ticket, how))

    def files(self) -> Collection[str]:
        return self._files

    def is_settled(self, patience_seconds: float) -> bool:
        return not any(isinstance(notice, Loaded) for notice in self._ready)

    def secrets_changed(self, variables: Collection[str], connections: Collection[str]) -> None:
        """The files were imported once, before the play began."""

    def warm(self, file: str) -> None:
        """Nothing is ever cold."""

    def fork(self, ticket: int, code: Code | None = None) -> None:
        self._alive.add(ticket)
        self._ready.append(Forked(ticket, ProcessId(ticket, 0.0)))

    def fork_triggerer(self, ticket: int) -> None:
        self.fork(ticket)

    def fork_courier(self, ticket: int) -> None:
        self.fork(ticket)

    def send(self, ticket: int, message: Job | SendAlert | StartTrigger | CancelTrigger) -> None:
        if isinstance(message, SendAlert):
            self.report(ticket, JobReport())
        elif ticket in self._alive and not isinstance(message, StartTrigger | CancelTrigger):
            self._perform(ticket, message)

    def kill(self, ticket: int, grace_seconds: float) -> None:
        self._end(ticket, "was killed by SIGTERM")

    def kill_orphan(self, process: ProcessId) -> None:
        self._alive.discard(process.pid)

    def close(self) -> None:
        self._alive.clear()


class EverReadyExecutor(VirtualExecutor):
    """It always has a spare process, which saves a turn for each task."""

    def expect(self, ticket: int, tasks: Mapping[Code, int]) -> None:
        """Nothing has to be got ready."""

    def take_spare(
        self, ticket: int, code: Code, shared: bool, log_path: str | None = None
    ) -> ProcessId:
        self._alive.add(ticket)
        return ProcessId(ticket, 0.0)
