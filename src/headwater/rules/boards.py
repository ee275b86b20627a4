"""A working copy of one run's task instances, indexed by task, iteration and map index."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.definitions import Loop
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState
from headwater.rules.shapes import Node, Shape

UNEXPANDED = -1

Counts = Mapping[TaskState, int]
"""How many instances are in each state. No count is zero."""

ONE: dict[TaskState, Counts] = {state: {state: 1} for state in TaskState}


class Cell:
    """The instances of one task in one iteration, by map index."""

    __slots__ = ("_counts", "instances", "iteration", "node")

    def __init__(self, node: Node, iteration: int) -> None:
        self.node = node
        self.iteration = iteration
        self.instances: dict[int, TaskInstance] = {}
        self._counts: Counts | None = None

    @property
    def counts(self) -> Counts:
        if self._counts is None:
            states = [instance.state for instance in self.instances.values()]
            self._counts = ONE[states[0]] if len(states) == 1 else Counter(states)
        return self._counts

    def in_state(self, state: TaskState) -> list[TaskInstance]:
        if state not in self.counts:
            return []
        return [instance for instance in self.instances.values() if instance.state is state]

    def put(self, instance: TaskInstance) -> None:
        old = self.instances.get(instance.map_index)
        self.instances[instance.map_index] = instance
        if old is None or self._counts is None or len(self.instances) == 1:
            self._counts = None
            return
        # A copy, since verdicts keep the counts that they were reached on.
        counts = self._counts = dict(self._counts)
        counts[instance.state] = counts.get(instance.state, 0) + 1
        counts[old.state] -= 1
        if not counts[old.state]:
            del counts[old.state]


class Board:
    """Remembers what is changed and created on it. The instances given are left as they are."""

    def __init__(
        self, shape: Shape, run: Run, instances: Collection[TaskInstance], now: datetime
    ) -> None:
        self.shape = shape
        self.run = run
        self.now = now
        self.cells: dict[str, dict[int, Cell]] = {}
        self.strays: list[TaskInstance] = []
        """Instances for which the definition has no place."""
        self.last_iteration: dict[Loop, int] = {}
        """For each loop, the first iteration whose gate has not asked for another."""
        self.changed: dict[int, TaskInstance] = {}
        self.created: dict[tuple[str, int, int], TaskInstance] = {}
        self._all_cells: list[Cell] | None = None
        self._index(instances)

    def _index(self, instances: Collection[TaskInstance]) -> None:
        nodes = self.shape.nodes
        task_id, iteration = "", -1
        places: dict[int, TaskInstance] = {}
        for instance in instances:
            if instance.task_id != task_id or instance.iteration != iteration:
                node = nodes.get(instance.task_id)
                if node is None or (node.loop is None) != (instance.iteration == 0):
                    self.strays.append(instance)
                    continue
                task_id, iteration = instance.task_id, instance.iteration
                places = self.cell(node, iteration).instances
            places[instance.map_index] = instance
        for cell in self.all_cells():
            self._set_aside_misfits(cell)

    def _set_aside_misfits(self, cell: Cell) -> None:
        """A task that has become mapped, or ceased to be, leaves instances of the other kind."""
        places = cell.instances
        if UNEXPANDED in places and len(places) == 1:
            return
        if cell.node.width is None:
            self.strays += [places.pop(index) for index in list(places) if index != UNEXPANDED]
        elif UNEXPANDED in places:
            self.strays.append(places.pop(UNEXPANDED))

    def cell(self, node: Node, iteration: int) -> Cell:
        """Find a cell, or start an empty one."""
        iterations = self.cells.setdefault(node.task.task_id, {})
        if iteration not in iterations:
            iterations[iteration] = Cell(node, iteration)
            self._all_cells = None
        return iterations[iteration]

    def all_cells(self) -> Sequence[Cell]:
        if self._all_cells is None:
            self._all_cells = [cell for each in self.cells.values() for cell in each.values()]
        return self._all_cells

    def seen_from(self, viewer: Cell, task_id: str) -> Cell | None:
        """The instances of `task_id` that `viewer` depends on; None if the run has none.

        Within a loop they are those of the same iteration, and from outside those of the last.
        """
        iterations = self.cells.get(task_id)
        if iterations is None:
            return None
        loop = self.shape.nodes[task_id].loop
        if loop is None:
            return iterations.get(0)
        inside = loop is viewer.node.loop
        return iterations.get(viewer.iteration if inside else self.last_iteration[loop])

    def add(self, cell: Cell, map_index: int) -> None:
        task = cell.node.task
        instance = TaskInstance(
            0, self.run.id, task.task_id, map_index, cell.iteration, max_tries=task.retries.count
        )
        self.put(cell, instance)

    def put(self, cell: Cell, instance: TaskInstance) -> None:
        cell.put(instance)
        if instance.id:
            self.changed[instance.id] = instance
        else:
            self.created[instance.task_id, instance.iteration, instance.map_index] = instance

    def number_placeholder(self, cell: Cell) -> None:
        """Make a mapped task's one instance the first of many."""
        placeholder = cell.instances.pop(UNEXPANDED)
        self.created.pop((placeholder.task_id, placeholder.iteration, UNEXPANDED), None)
        self.put(cell, replace(placeholder, map_index=0))

    def schedule(self, cell: Cell, instance: TaskInstance) -> None:
        self.put(cell, replace(instance, state=TaskState.SCHEDULED, wake_at=None, reason=None))

    def finish(self, cell: Cell, instance: TaskInstance, state: TaskState, reason: str) -> None:
        self.put(cell, self._finished(instance, state, reason))

    def finish_stray(self, position: int, state: TaskState, reason: str) -> None:
        stray = self.strays[position] = self._finished(self.strays[position], state, reason)
        self.changed[stray.id] = stray

    def _finished(self, instance: TaskInstance, state: TaskState, reason: str) -> TaskInstance:
        return replace(
            instance,
            state=state,
            reason=reason,
            start_date=instance.start_date or self.now,
            end_date=self.now,
            wake_at=None,
            resuming=False,
        )
