"""The scheduled task instances, in the order in which they are offered free slots.

Within a DAG, the highest priority goes first, and then the oldest run. Between DAGs, the highest
urgency goes first, then the DAG that holds the fewest slots, and then the one that has waited
longest for one. Finding the next costs no more for the number that wait behind it.
"""

import bisect
import heapq
import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from headwater.model.definitions import TaskDefinition
from headwater.model.runs import Run
from headwater.rules.admission import Slots
from headwater.rules.shapes import Shape

_Standing = tuple[int, int, int, int, int, int]
"""Of a line: lower goes first. The last part is unique, so that lines are never compared."""


@dataclass(slots=True, eq=False)
class Lane:
    """The scheduled instances of one task in one run."""

    run: Run
    shape: Shape
    task: TaskDefinition
    waiting: list[int]
    """Their ids, the next to go last."""


@dataclass(slots=True, eq=False)
class _Line:
    """The lanes of one DAG that need one pool."""

    pool: str
    dag_id: str
    since: int
    lanes: list[tuple[int, int, int, int, Lane]] = field(default_factory=list)
    """A heap, in which those that have emptied stay until they come to the top."""
    standing: _Standing | None = None
    """That of its one valid entry in its pool's heap, where it counts as holding no slot."""

    def head(self) -> Lane | None:
        while self.lanes and not self.lanes[0][-1].waiting:
            heapq.heappop(self.lanes)
        return self.lanes[0][-1] if self.lanes else None


class ReadyTasks:
    def __init__(self) -> None:
        self._by_run: dict[int, dict[str, Lane]] = {}
        """Only lanes that are not empty, and only runs that have one."""
        self._by_dag: dict[str, dict[int, Shape]] = {}
        """The same runs."""
        self._lines: dict[tuple[str, str], _Line] = {}
        self._pools: dict[str, list[tuple[_Standing, _Line]]] = {}
        self._changed: dict[_Line, None] = {}
        self._serial = itertools.count()
        self._clock = 0
        """Rises with each slot that is given."""

    def __bool__(self) -> bool:
        return bool(self._lines)

    def set(self, run: Run, shape: Shape, waiting: Mapping[str, list[int]]) -> None:
        """Replace the run's scheduled instances with these ids, by task."""
        old, new = self._forget(run), {}
        for task_id, ids in waiting.items():
            lane = old.pop(task_id, None)
            if lane is None:
                lane = self._open(Lane(run, shape, shape.tasks[task_id], ids))
            lane.waiting, new[task_id] = ids, lane
        if new:
            self._by_run[run.id] = new
            self._by_dag.setdefault(run.dag_id, {})[run.id] = shape
        for lane in old.values():
            self._close(lane)

    def add(self, run: Run, shape: Shape, waiting: Mapping[str, list[int]]) -> None:
        """More of the run's scheduled instances, by task."""
        for task_id, ids in waiting.items():
            lanes = self._by_run.setdefault(run.id, {})
            if task_id not in lanes:
                lanes[task_id] = self._open(Lane(run, shape, shape.tasks[task_id], []))
                self._by_dag.setdefault(run.dag_id, {})[run.id] = shape
            for instance_id in ids:
                bisect.insort(lanes[task_id].waiting, instance_id, key=operator.neg)

    def drop(self, run: Run) -> None:
        for lane in self._forget(run).values():
            self._close(lane)

    def tasks_of(self, run: Run) -> Collection[str]:
        """Those that have an instance here."""
        return self._by_run.get(run.id, {}).keys()

    def offer(self, slots: Slots, start: Callable[[Lane], bool]) -> None:
        """Until no slot or no taker is left. `start` says whether one of the lane took a slot.

        If it raises, this is spoiled, as the rest of the board is.
        """
        self._enter_changed()
        contenders: list[tuple[_Standing, _Line]] = []
        refused: list[tuple[_Line, tuple[int, int, int, int, Lane]]] = []
        for line in self._in_order(slots, contenders):
            lane = line.head()
            if lane is None or slots.shut_out(lane.shape.definition, line.pool):
                continue
            has_started = start(lane)
            if not lane.waiting:
                self._strike_off(lane)
            if has_started:
                self._clock += 2
                line.since = self._clock + 1
            elif self._are_runs_full(line.dag_id, slots):
                continue
            else:
                refused.append((line, heapq.heappop(line.lanes)))
            self._contend(line, slots, contenders)
        for line, entry in refused:
            heapq.heappush(line.lanes, entry)
        self._enter_changed()

    def _are_runs_full(self, dag_id: str, slots: Slots) -> bool:
        """If so, asking the other lanes of a wide run would only get the same answer from each."""
        runs = self._by_dag.get(dag_id, {})
        return all(slots.is_run_full(shape.definition, run_id) for run_id, shape in runs.items())

    def _forget(self, run: Run) -> dict[str, Lane]:
        self._by_dag.get(run.dag_id, {}).pop(run.id, None)
        return self._by_run.pop(run.id, {})

    def _strike_off(self, lane: Lane) -> None:
        lanes = self._by_run[lane.run.id]
        del lanes[lane.task.task_id]
        if not lanes:
            self._forget(lane.run)

    def _in_order(self, slots: Slots, contenders: list[tuple[_Standing, _Line]]) -> Iterator[_Line]:
        """A line's standing in its pool is its best case, so few ever have to be looked at."""
        while not slots.are_full:
            heaps = (heap for pool, heap in self._pools.items() if heap and slots.has_room(pool))
            best = min(heaps, key=lambda heap: heap[0][0], default=None)
            if best is not None and not (contenders and contenders[0][0] < best[0][0]):
                standing, line = heapq.heappop(best)
                if line.standing is standing:
                    line.standing, self._changed[line] = None, None
                    self._contend(line, slots, contenders)
            elif contenders:
                yield heapq.heappop(contenders)[1]
            else:
                return

    def _contend(self, line: _Line, slots: Slots, heap: list[tuple[_Standing, _Line]]) -> None:
        if (standing := self._standing(line, slots.held_by(line.dag_id))) is not None:
            heapq.heappush(heap, (standing, line))

    def _standing(self, line: _Line, held: int) -> _Standing | None:
        if (lane := line.head()) is None:
            return None
        task = lane.task
        return (-task.urgency, held, line.since, -task.priority, lane.run.id, next(self._serial))

    def _open(self, lane: Lane) -> Lane:
        task, key = lane.task, (lane.task.pool, lane.run.dag_id)
        if (line := self._lines.get(key)) is None:
            line = self._lines[key] = _Line(*key, self._clock)
        position = lane.shape.nodes[task.task_id].position
        heapq.heappush(
            line.lanes, (-task.priority, lane.run.id, position, next(self._serial), lane)
        )
        self._changed[line] = None
        return lane

    def _close(self, lane: Lane) -> None:
        lane.waiting = []
        self._changed[self._lines[lane.task.pool, lane.run.dag_id]] = None

    def _enter_changed(self) -> None:
        changed, self._changed = self._changed, {}
        for line in changed:
            heap = self._pools.setdefault(line.pool, [])
            line.standing = self._standing(line, held=0)
            if line.standing is None:
                del self._lines[line.pool, line.dag_id]
            else:
                heapq.heappush(heap, (line.standing, line))
            if len(heap) > 2 * len(self._lines) + 64:
                heap[:] = sorted(entry for entry in heap if entry[1].standing is entry[0])
