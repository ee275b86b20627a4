"""The processes that have imported a file and wait to be used, bounded in number and memory."""

import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from headwater.executors.imports import ImportResult, Inputs
from headwater.executors.process import Process
from headwater.executors.protocol import Code
from headwater.executors.reactor import Reactor
from headwater.model.settings import Settings
from headwater.system.stamps import stamp_of

MAX_AGE_SECONDS = 30.0
_UNASKED_SECONDS = 10.0
"""How long one is kept that was made only to load its file."""
_IN_USE_SECONDS = 2.0
"""One that is expected is marked as used every second, so that such files never oust each other."""
_MAX_STAMPS_ON_USE = 100
"""Past this many inputs, checking each on every use would cost more than the fork.

The file itself is always checked: a worker watches nothing, and vouches for its text.
"""


@dataclass(slots=True)
class WarmParent:
    code: Code
    process: Process
    inputs: Inputs
    fork_safe: bool
    memory_bytes: int
    imported_at: float
    used_at: float | None = None

    @property
    def age_seconds(self) -> float:
        return time.monotonic() - self.imported_at


class WarmParents:
    def __init__(self, settings: Settings, reactor: Reactor) -> None:
        self._reactor = reactor
        self._dags_folder = settings.runner.dags_folder
        self._max_count = settings.max_warm_parents
        self._max_bytes = settings.max_warm_memory_mb * 1024 * 1024
        self._parents: dict[Code, WarmParent] = {}
        self.on_retired: Callable[[WarmParent], None] = lambda parent: None

    def add(self, result: ImportResult, process: Process) -> WarmParent:
        """It takes the place of an older one of the same code. Call `trim` after using it."""
        code = result.code
        parent = WarmParent(
            code, process, result.inputs, result.load.fork_safe, _memory(process), time.monotonic()
        )
        if code in self._parents:
            parent.used_at = self._parents[code].used_at
            self.retire(code)
        self._parents[code] = parent
        process.on_hung_up = functools.partial(self._lost, parent)
        process.on_ended = lambda how: self._lost(parent)
        self._reactor.after(_UNASKED_SECONDS, functools.partial(self._expire, parent))
        return parent

    def current(self, code: Code) -> WarmParent | None:
        """It may be out of date."""
        return self._parents.get(code)

    def fresh(self, code: Code) -> WarmParent | None:
        parent = self._parents.get(code)
        if parent is None:
            return None
        if parent.age_seconds > MAX_AGE_SECONDS or self._has_changed(parent):
            self.retire(code)
            return None
        return parent

    def _has_changed(self, parent: WarmParent) -> bool:
        stamps = parent.inputs.stamps
        if len(stamps) <= _MAX_STAMPS_ON_USE:
            return parent.inputs.changed()
        own = os.path.join(self._dags_folder, parent.code.file)
        return own in stamps and stamp_of(own) != stamps[own]

    def use(self, parent: WarmParent) -> Process:
        """A process for one job: a fork or, if that is not safe, the parent itself."""
        parent.used_at = time.monotonic()
        if parent.fork_safe:
            return parent.process.fork("job")
        del self._parents[parent.code]
        self.on_retired(parent)
        parent.process.disown()
        return parent.process

    def has_room(self) -> bool:
        """Whether one more could be kept without ending one that is in use."""
        now = time.monotonic()
        in_use = [
            parent
            for parent in self._parents.values()
            if parent.used_at is not None and now - parent.used_at < _IN_USE_SECONDS
        ]
        memory_bytes = sum(parent.memory_bytes for parent in in_use)
        return len(in_use) < self._max_count and memory_bytes < self._max_bytes

    def retire(self, code: Code) -> None:
        """It makes no more forks, and ends when the last of its jobs has."""
        if (parent := self._parents.pop(code, None)) is None:
            return
        self.on_retired(parent)
        if parent.process.has_children:
            parent.process.on_childless = parent.process.kill
        else:
            parent.process.kill()

    def retire_outdated(self, outdated: Callable[[Inputs], bool]) -> None:
        for parent in list(self._parents.values()):
            if outdated(parent.inputs):
                self.retire(parent.code)

    def trim(self) -> None:
        """Those never used go first, then the least recently used."""
        parents = sorted(
            self._parents.values(),
            key=lambda parent: (parent.used_at or 0.0, parent.imported_at),
            reverse=True,
        )
        memory_bytes = sum(parent.memory_bytes for parent in parents)
        while parents and (len(parents) > self._max_count or memory_bytes > self._max_bytes):
            parent = parents.pop()
            memory_bytes -= parent.memory_bytes
            self.retire(parent.code)

    def _expire(self, parent: WarmParent) -> None:
        """Free the memory of one that is too old to be used, or that nothing has asked for."""
        if self._parents.get(parent.code) is not parent:
            return
        left_seconds = MAX_AGE_SECONDS - parent.age_seconds
        if parent.used_at is None or left_seconds <= 0:
            self.retire(parent.code)
        else:
            self._reactor.after(left_seconds, functools.partial(self._expire, parent))

    def _lost(self, parent: WarmParent) -> None:
        if self._parents.get(parent.code) is parent:
            del self._parents[parent.code]
            self.on_retired(parent)
        parent.process.kill()


def _memory(process: Process) -> int:
    """Resident memory, less that of shared libraries where the system tells them apart."""
    try:
        memory = psutil.Process(process.pid).memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
