"""The verdict on each task instance that has not started, from all that can hold it back."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from headwater.model.runs import TaskInstance
from headwater.model.states import FINISHED, TaskState
from headwater.rules.boards import UNEXPANDED, Board, Cell
from headwater.rules.dependencies import judge_dependencies, likeness
from headwater.rules.expansion import measure
from headwater.rules.membership import is_ahead
from headwater.rules.past import Past
from headwater.rules.skips import IndexSkips, skipped_by
from headwater.rules.trigger_rules import SKIPPED, UPSTREAM_FAILED, WAIT
from headwater.rules.verdicts import READY, Verdict

Judged = tuple[Verdict, list[TaskInstance]]

_EMPTY = Verdict(SKIPPED, "mapped_input", lambda: "it is mapped over no items")


class Judge:
    """Reads the board and changes nothing."""

    def __init__(self, board: Board, past: Past | None, skips: IndexSkips) -> None:
        self._board = board
        self._past = past
        self._skips = skips

    def width(self, cell: Cell) -> int | Verdict | None:
        """None if the task is not mapped."""
        width = cell.node.width
        return None if width is None else measure(self._board, cell, width)

    def verdicts(self, cell: Cell, width: int | Verdict | None) -> list[Judged]:
        """For a mapped task's placeholder, READY means ready to expand."""
        instances = cell.in_state(WAIT)
        if not instances:
            return []
        if cell.iteration and is_ahead(self._board, cell):
            return [(self._judge_later_iteration(cell), instances)]
        if width is None:
            return [(self._judge(cell, UNEXPANDED, None, None), instances)]
        skips = self._skips.get((cell.node.task.task_id, cell.iteration), {})
        judged = []
        for alike in self._sorted_by_likeness(cell, instances, skips):
            index = alike[0].map_index
            judged.append((self._judge(cell, index, width, skips.get(index)), alike))
        return judged

    def verdicts_at(self, cell: Cell, indexes: Iterable[int]) -> list[Judged]:
        """On those that wait among some instances of a task that has been expanded."""
        width = self.width(cell)
        skips = self._skips.get((cell.node.task.task_id, cell.iteration), {})
        return [
            (self._judge(cell, index, width, skips.get(index)), [instance])
            for index in indexes
            if (instance := cell.instances.get(index)) and instance.state is WAIT
        ]

    def _sorted_by_likeness(
        self, cell: Cell, instances: list[TaskInstance], skips: dict[int, str]
    ) -> list[list[TaskInstance]]:
        key = likeness(self._board, cell) if len(instances) > 1 else None
        if key is None and not skips:
            return [instances]
        alike: defaultdict[Hashable, list[TaskInstance]] = defaultdict(list)
        for instance in instances:
            index = instance.map_index
            alike[key and key(index), skips.get(index)].append(instance)
        return list(alike.values())

    def _judge(
        self, cell: Cell, index: int, width: int | Verdict | None, chooser: str | None
    ) -> Verdict:
        if chooser is None:
            verdict = judge_dependencies(self._board, cell, index)
        else:
            verdict = Verdict(SKIPPED, "branch", lambda: skipped_by(chooser))
        if isinstance(width, Verdict):
            return _weigh(verdict, width)
        if verdict is not READY:
            return verdict
        if self._past is not None and (hold := self._past.hold(cell.node.task)):
            return hold
        return _EMPTY if width == 0 else READY

    def _judge_later_iteration(self, cell: Cell) -> Verdict:
        loop = cell.node.loop
        assert loop is not None
        last = self._board.last_iteration[loop]
        gate = self._board.cells.get(loop.gate_task_id, {}).get(last)
        if gate is None or FINISHED.issuperset(gate.counts):
            text = f"its loop ended with iteration {last}"
            return Verdict(TaskState.REMOVED, "loop", lambda: text)
        text = f"it waits for {loop.gate_task_id!r} to go on from iteration {last}"
        return Verdict(WAIT, "loop", lambda: text)


def _weigh(dependencies: Verdict, obstacle: Verdict) -> Verdict:
    """Choose between the trigger rule's verdict and that of the input that it is mapped over.

    A failed or skipped input ends the task whatever its rule: there is nothing to run it on.
    """
    if dependencies is READY:
        return obstacle
    if dependencies.state is UPSTREAM_FAILED:
        return dependencies
    return obstacle if obstacle.state in (UPSTREAM_FAILED, SKIPPED) else dependencies
