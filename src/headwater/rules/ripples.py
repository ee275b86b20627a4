"""What the end of an attempt moves in its run, found without reading the whole run.

`advance` after each end would cost the size of the run squared. It remains the rule: what is here
gives the same outcome, or says that it cannot tell.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

from headwater.model.runs import TaskInstance
from headwater.model.states import FINISHED, TaskState, TriggerRule
from headwater.rules import waves
from headwater.rules.attempts import has_napped
from headwater.rules.boards import UNEXPANDED, Board, Cell
from headwater.rules.membership import is_ahead
from headwater.rules.readiness import Judge, Judged
from headwater.rules.shapes import Node, Shape
from headwater.rules.trigger_rules import WAIT

_AT_REST = FINISHED | {WAIT}

_UNMOVED_BY_ONE_SUCCESS = frozenset(
    {
        TriggerRule.ALL_SUCCESS,
        TriggerRule.ALL_DONE,
        TriggerRule.ALL_DONE_MIN_ONE_SUCCESS,
        TriggerRule.ALL_DONE_SETUP_SUCCESS,
        TriggerRule.NONE_FAILED,
        TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS,
        TriggerRule.NONE_SKIPPED,
        TriggerRule.ONE_FAILED,
    }
)


def moves_nothing(shape: Shape, ended: TaskInstance, scheduled: Collection[str]) -> bool:
    """True only if `advance`, having had nothing to do before this end, has nothing after it.

    `scheduled` holds tasks of the run that still have a scheduled instance.
    """
    if ended.state is not TaskState.SUCCESS or ended.skips or shape.loops or not scheduled:
        return False
    watchers = (shape.nodes[task_id] for task_id in shape.watchers[ended.task_id])
    return all(_still_waits(shape, watcher, ended.task_id, scheduled) for watcher in watchers)


def _still_waits(shape: Shape, watcher: Node, ended_id: str, scheduled: Collection[str]) -> bool:
    if watcher.mapped_groups or watcher.task.trigger_rule not in _UNMOVED_BY_ONE_SUCCESS:
        return False
    if ended_id in scheduled:
        return True
    if ended_id in watcher.sources:
        return False
    return any(watcher.task.task_id in shape.downstream[task_id] for task_id in scheduled)


class Ripples:
    """A run as `advance` left it. It must be told of each later change to an instance.

    It keeps no alarms: name a sleeper that is due, and call `advance` at the run's time-out.
    """

    def __init__(self, board: Board, judge: Judge) -> None:
        self._board, self._judge = board, judge
        instances = [each for cell in board.all_cells() for each in cell.instances.values()]
        self._under_way = {each.id for each in instances if each.id and each.state not in _AT_REST}
        self._chosen = {task_id for each in instances for task_id in each.skips}
        """The tasks that a branch has named, and so will skip once they give up their slots."""

    def note(self, instances: Iterable[TaskInstance]) -> None:
        """Changed ones, and those that `advance` created once they have their ids."""
        for instance in instances:
            cell = self._cell_of(instance)
            if cell is not None:
                cell.put(instance)
            if instance.state in _AT_REST:
                self._under_way.discard(instance.id)
            else:
                self._under_way.add(instance.id)

    def spread(self, stirred: Sequence[TaskInstance], now: datetime) -> list[TaskInstance] | None:
        """What `advance` would change after these ended, woke or fell due, in a run that goes on.

        None if only `advance` can tell, and then this is of no further use.
        """
        board, ends = self._board, stirred
        board.now, board.changed = now, {}
        for instance in stirred:
            if has_napped(instance, now) and (cell := self._cell_of(instance)):
                board.schedule(cell, instance)
        while ends:
            if not all(map(self._is_plain, ends)) or (decided := self._judge_after(ends)) is None:
                return None
            finished = []
            for cell, judged in decided:
                waves.carry_out(board, cell, judged)
                for verdict, instances in judged:
                    if verdict.state in FINISHED:
                        finished += [cell.instances[each.map_index] for each in instances]
            ends = finished
        changed = list(board.changed.values())
        self._under_way.update(each.id for each in changed if each.state not in _AT_REST)
        return changed if self._under_way else None

    def _cell_of(self, instance: TaskInstance) -> Cell | None:
        """None for a stray."""
        cell = self._board.cells.get(instance.task_id, {}).get(instance.iteration)
        return cell if cell is not None and instance.map_index in cell.instances else None

    def _is_plain(self, ended: TaskInstance) -> bool:
        """Whether it can move only the tasks that watch it."""
        cell = self._cell_of(ended)
        if cell is None or ended.skips:
            return False
        if ended.state not in FINISHED:
            return ended.task_id not in self._chosen
        if ended.state is TaskState.FAILED and self._board.shape.definition.fail_fast:
            return False
        return cell.node.loop is None or cell.node.loop.gate_task_id != ended.task_id

    def _judge_after(self, ends: Sequence[TaskInstance]) -> list[tuple[Cell, list[Judged]]] | None:
        """One wave. None if it expands a task."""
        board, resized = self._board, set[str]()
        decided = []
        for cell, indexes in self._reached_by(ends).items():
            if indexes is not None:
                decided.append((cell, self._judge.verdicts_at(cell, indexes)))
            elif not waves.is_far_off(board, cell):
                decided.append((cell, waves.expand_and_judge(board, self._judge, cell, resized)))
        return None if resized else decided

    def _reached_by(self, ends: Sequence[TaskInstance]) -> dict[Cell, set[int] | None]:
        """With the map indexes that are concerned, or None for all."""
        by_cell: dict[Cell, set[int]] = {}
        for ended in ends:
            if ended.state in FINISHED and (cell := self._cell_of(ended)):
                by_cell.setdefault(cell, set()).add(ended.map_index)
        reached: dict[Cell, set[int] | None] = {}
        for cell, indexes in by_cell.items():
            for watcher in self._watchers(cell):
                if not self._goes_item_by_item(watcher, cell):
                    reached[watcher] = None
                elif (known := reached.setdefault(watcher, set())) is not None:
                    known.update(indexes)
        return reached

    def _watchers(self, cell: Cell) -> Iterator[Cell]:
        """Those that have an instance waiting."""
        shape, loop = self._board.shape, cell.node.loop
        for task_id in shape.watchers[cell.node.task.task_id]:
            iterations = self._board.cells.get(task_id, {})
            is_inside = loop is not None and shape.nodes[task_id].loop is loop
            for watcher in [iterations.get(cell.iteration)] if is_inside else iterations.values():
                if watcher is not None and WAIT in watcher.counts:
                    yield watcher

    def _goes_item_by_item(self, watcher: Cell, cell: Cell) -> bool:
        """Whether each of its instances sees only the one of `cell` that has the same map index."""
        node, other = watcher.node, cell.node
        if not node.shared_groups(other) or node.width != other.width:
            return False
        if UNEXPANDED in watcher.instances or UNEXPANDED in cell.instances:
            return False
        return other.task.task_id not in node.sources and not is_ahead(self._board, watcher)
