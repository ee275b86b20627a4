"""Processes that wait for a job: forked ahead of need, or left vacant by a task that shared one."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from headwater.executors.process import Process
from headwater.executors.protocol import Code
from headwater.executors.reactor import Reactor, Timer
from headwater.executors.warm_parents import WarmParent, WarmParents
from headwater.model.forking import LimberUp, MakeLogFolder

_LINGER_SECONDS = 5.0
"""How long a file keeps its spares after it was last used or expected."""
_LULL_SECONDS = 0.03
"""No job has begun or ended for this long, so forking will not take a core from one that starts."""
_STEP_SECONDS = 0.006
_REVIEW_SECONDS = 1.0
_EXPECTATION_SECONDS = 600.0
"""After a job this long, an import on the way to the next is no delay worth repeating it for."""
_FORKS_AT_ONCE = 2
_MAX_USED_BEYOND = 32
"""A slot is free before its process is vacant, so more processes than slots take turns."""


@dataclass(slots=True)
class _Bench:
    """The spares of one warm parent."""

    parent: WarmParent
    needed_at: float
    fresh: list[Process] = field(default_factory=list)
    limber: set[Process] = field(default_factory=set)
    used: list[Process] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.fresh) + len(self.used)


class Spares:
    """A file has one while it is in use, and one for each task that running jobs will set off."""

    def __init__(
        self, reactor: Reactor, parents: WarmParents, limit: int, warm: Callable[[str], None]
    ) -> None:
        self._reactor, self._parents, self._limit, self._warm = reactor, parents, limit, warm
        self._benches: dict[Code, _Bench] = {}
        self._expected: dict[int, tuple[float, Mapping[Code, int]]] = {}
        self._pressing: dict[Code, None] = {}
        self._spent: list[Process] = []
        self._stirred_at = self._warm_at = 0.0
        self._timer: Timer | None = None
        parents.on_retired = self._disband

    def take(self, parent: WarmParent, shared: bool, log_path: str | None) -> Process | None:
        """One that has started. Only a task that shares its process is given a used one."""
        bench = self._bench(parent)
        if shared and bench.used:
            self._stir()
            return bench.used.pop()
        if bench.fresh and bench.fresh[0].pid is not None:
            if log_path is not None and bench.fresh[0] in bench.limber:
                bench.fresh[0].send(MakeLogFolder(log_path))
            return self.take_any_fresh(parent)
        if self._timer is None:
            self._stir()
        return None

    def take_any_fresh(self, parent: WarmParent) -> Process | None:
        """It may have yet to start."""
        self._stir()
        bench = self._bench(parent)
        if not bench.fresh:
            return None
        bench.limber.discard(bench.fresh[0])
        return bench.fresh.pop(0)

    def give_back(self, parent: WarmParent, process: Process) -> None:
        has_room = self._count() < self._limit + _MAX_USED_BEYOND
        if has_room and self._parents.current(parent.code) is parent:
            bench = self._bench(parent)
            self._seat(bench, bench.used, process)
        else:
            process.dismiss()

    def dismiss_in_a_lull(self, process: Process) -> None:
        """If none comes, it soon ends by itself. Only a lull makes more that will wait for one."""
        process.disown()
        self._spent.append(process)

    def expect(self, ticket: int, tasks: Mapping[Code, int]) -> None:
        self._expected[ticket] = (time.monotonic(), tasks)
        for code, count in tasks.items():
            self._warm(code.file)
            if count and len(self._pressing) < _FORKS_AT_ONCE:
                self._pressing[code] = None

    def job_ended(self, ticket: int) -> None:
        self._expected.pop(ticket, None)
        self._stir()

    def fork_pressing(self) -> None:
        """Call it once the jobs that are due have been sent. The rest wait for a lull."""
        while self._pressing:
            parent = self._parents.current(self._pressing.popitem()[0])
            if parent is not None and not self._bench(parent):
                self._fork(self._bench(parent))

    def notice_parent(self) -> None:
        """A file that is expected may now have one."""
        if self._expected:
            self._stir()

    def _bench(self, parent: WarmParent) -> _Bench:
        if (bench := self._benches.get(parent.code)) is None:
            bench = self._benches[parent.code] = _Bench(parent, 0.0)
        bench.needed_at = time.monotonic()
        return bench

    def _count(self) -> int:
        return sum(map(len, self._benches.values()))

    def _fork(self, bench: _Bench) -> bool:
        if not bench.parent.fork_safe or self._count() >= self._limit:
            return False
        try:
            self._seat(bench, bench.fresh, bench.parent.process.fork("job"))
        except OSError:
            return False
        return True

    def _seat(self, bench: _Bench, seats: list[Process], process: Process) -> None:
        process.disown()
        process.on_hung_up = functools.partial(self._lost, bench, seats, process)
        process.on_ended = lambda how: self._lost(bench, seats, process)
        seats.append(process)

    def _lost(self, bench: _Bench, seats: list[Process], process: Process) -> None:
        """It is not replaced at once: if forks are failing, more would only fail too."""
        seats.remove(process)
        bench.limber.discard(process)
        process.dismiss()
        self._set_timer(_REVIEW_SECONDS)

    def _disband(self, parent: WarmParent) -> None:
        if (bench := self._benches.pop(parent.code, None)) is not None:
            for process in (*bench.fresh, *bench.used):
                process.dismiss()

    def _stir(self) -> None:
        self._stirred_at = now = time.monotonic()
        if self._timer is None or self._timer.due > now + _LULL_SECONDS:
            self._set_timer(_LULL_SECONDS)

    def _set_timer(self, delay_seconds: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._reactor.after(delay_seconds, self._tend)

    def _tend(self) -> None:
        """One step at a time, so that little is under way when the next job comes."""
        self._timer, now = None, time.monotonic()
        wanted = self._review(now)
        if now - self._stirred_at < _LULL_SECONDS:
            self._set_timer(_LULL_SECONDS)
        elif any(self._steps(wanted)):
            self._set_timer(_STEP_SECONDS)
        elif self._benches or wanted:
            self._set_timer(_REVIEW_SECONDS)

    def _review(self, now: float) -> Counter[Code]:
        """Keep warm the files that are expected, and end the spares that are not wanted."""
        wanted: Counter[Code] = Counter()
        for since, tasks in self._expected.values():
            if now - since < _EXPECTATION_SECONDS:
                wanted.update(tasks)
        for code, count in wanted.items():
            if now >= self._warm_at:
                self._warm(code.file)
            if count and (parent := self._parents.current(code)) is not None:
                self._bench(parent)
        if now >= self._warm_at:
            self._warm_at = now + _REVIEW_SECONDS
        for bench in list(self._benches.values()):
            if now - bench.needed_at > _LINGER_SECONDS:
                self._disband(bench.parent)
        return wanted

    def _steps(self, wanted: Mapping[Code, int]) -> Iterator[bool]:
        """Each says whether it did something."""
        while self._spent:
            self._spent.pop().dismiss()
            yield True
        for code, bench in self._benches.items():
            for process in bench.fresh:
                if process not in bench.limber:
                    if process.pid is not None:
                        bench.limber.add(process)
                        process.send(LimberUp())
                    yield True
            yield (not bench.fresh or len(bench) < wanted.get(code, 0)) and self._fork(bench)
