"""Which imports run now, and which wait their turn."""

import collections
import os
from collections.abc import Callable

import psutil

from headwater.executors.imports import ImportResult, ImportSite, Inputs, RunningImport
from headwater.executors.protocol import Code
from headwater.executors.reactor import Timer
from headwater.model.findings import LoadError
from headwater.model.loading import FileLoad

_SLOW_SECONDS = 1.0
_REVIEW_SECONDS = 0.25
_MAX_BUSY_PER_CORE = 4
_MAX_RUNNING = 64
_MAX_FALSE_STARTS = 3


class ImportQueue:
    """One import per core, not counting slow ones. Those that a job waits for have own places."""

    def __init__(self, site: ImportSite, on_result: Callable[[ImportResult], None]) -> None:
        self._site = site
        self._on_result = on_result
        self._cores = _usable_cores()
        self._urgent: collections.deque[Code] = collections.deque()
        self._routine: collections.OrderedDict[Code, None] = collections.OrderedDict()
        self._false_starts: collections.Counter[Code] = collections.Counter()
        self._review: Timer | None = None
        self.running: list[RunningImport] = []

    def request(self, code: Code) -> None:
        """Have it imported, unless that is already in hand."""
        if not self.has(code):
            self._routine[code] = None

    def hurry(self, code: Code) -> None:
        """If it waits among the routine ones, it goes next."""
        if code in self._routine:
            self._routine.move_to_end(code, last=False)

    @property
    def has_backlog(self) -> bool:
        return bool(self._routine)

    def demand(self, code: Code, copies: int = 1) -> None:
        """Have this many imports in hand, ahead of all routine ones."""
        self._routine.pop(code, None)
        running = [each for each in self.running if each.code == code]
        for each in running:
            each.urgent = True
        self._urgent.extend([code] * (copies - self._urgent.count(code) - len(running)))

    def has(self, code: Code) -> bool:
        return (
            code in self._routine
            or code in self._urgent
            or any(each.code == code for each in self.running)
        )

    def restart(self, outdated: Callable[[Inputs], bool]) -> None:
        """Begin again the imports that have read something that has changed since."""
        for running in [each for each in self.running if outdated(each.inputs)]:
            running.cancel()
            self.running.remove(running)
            self._requeue(running.code, running.urgent)

    def advance(self) -> None:
        """Start as many imports as there is room for."""
        while self._urgent and self._has_room(urgent=True):
            self._start(self._urgent.popleft(), urgent=True)
        while self._routine and self._has_room(urgent=False):
            self._start(self._routine.popitem(last=False)[0], urgent=False)
        if (self._urgent or self._routine) and self._review is None:
            self._review = self._site.reactor.after(_REVIEW_SECONDS, self._reviewed)

    def close(self) -> None:
        for running in self.running:
            running.cancel()

    def _reviewed(self) -> None:
        self._review = None
        self.advance()

    def _has_room(self, *, urgent: bool) -> bool:
        peers = [each for each in self.running if each.urgent == urgent]
        young = sum(each.age_seconds < _SLOW_SECONDS for each in peers)
        if young >= self._cores or len(peers) >= _MAX_RUNNING:
            return False
        # Imports that are slow for want of a processor would all time out if more joined them.
        max_busy = _MAX_BUSY_PER_CORE * self._cores
        return len(peers) < max_busy or sum(map(_is_busy, peers)) < max_busy

    def _start(self, code: Code, *, urgent: bool) -> None:
        try:
            self.running.append(RunningImport(self._site, code, urgent, self._done))
        except OSError as error:
            self._false_start(code, urgent, f"could not be started: {error.strerror}")

    def _done(self, running: RunningImport, result: ImportResult | str) -> None:
        self.running.remove(running)
        if isinstance(result, str):
            self._false_start(running.code, running.urgent, result)
        else:
            self._false_starts.pop(running.code, None)
            self._on_result(result)

    def _false_start(self, code: Code, urgent: bool, how: str) -> None:
        self._false_starts[code] += 1
        if self._false_starts[code] < _MAX_FALSE_STARTS:
            self._requeue(code, urgent)
            return
        del self._false_starts[code]
        error = LoadError(code.file, f"The process that was to import this file {how}.")
        self._on_result(ImportResult(code, FileLoad(code.file, errors=(error,)), Inputs(), None))

    def _requeue(self, code: Code, urgent: bool) -> None:
        if urgent:
            self._urgent.append(code)
        else:
            self._routine[code] = None


def _is_busy(running: RunningImport) -> bool:
    if running.process.pid is None:
        return True
    try:
        return psutil.Process(running.process.pid).status() == psutil.STATUS_RUNNING
    except psutil.Error:
        return False


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
