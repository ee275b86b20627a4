"""Skips chosen by branches and short circuits."""

from collections.abc import Iterator

from headwater.model.runs import TaskInstance
from headwater.model.states import SLEEPING, TaskState
from headwater.rules.boards import UNEXPANDED, Board, Cell

IndexSkips = dict[tuple[str, int], dict[int, str]]
"""For a task id and iteration: the map indexes to skip, and the task that chose to."""

# A choice outranks a trigger rule's verdict, even one that was reached first.
_OVERRULED = frozenset({TaskState.NONE, TaskState.SCHEDULED, TaskState.UPSTREAM_FAILED}) | SLEEPING


def skipped_by(task_id: str) -> str:
    return f"task {task_id!r} chose to skip it"


def apply_skips(board: Board) -> IndexSkips:
    """Skip what unmapped tasks chose to, and return what mapped ones did.

    An instance of a mapped task speaks only for instances with its own map index, which may not
    exist yet, so its choice is applied when they are judged.
    """
    by_index: IndexSkips = {}
    for cell in board.all_cells():
        if TaskState.SUCCESS not in cell.counts:
            continue
        for chooser in [instance for instance in cell.instances.values() if instance.skips]:
            if chooser.state is not TaskState.SUCCESS:
                continue
            for target in _targets(board, cell, chooser):
                if chooser.map_index == UNEXPANDED:
                    _skip_all(board, target, chooser.task_id)
                elif _shares_indexes(cell, target):
                    key = (target.node.task.task_id, target.iteration)
                    by_index.setdefault(key, {})[chooser.map_index] = chooser.task_id
    return by_index


def _targets(board: Board, cell: Cell, chooser: TaskInstance) -> Iterator[Cell]:
    loop = cell.node.loop
    for task_id in chooser.skips:
        for target in board.cells.get(task_id, {}).values():
            if loop is None or target.node.loop is not loop or target.iteration == cell.iteration:
                yield target


def _shares_indexes(chooser: Cell, target: Cell) -> bool:
    groups = chooser.node.mapped_groups
    if groups and groups == target.node.mapped_groups:
        return True
    return chooser.node.task.task_id in target.node.task.upstream


def _skip_all(board: Board, target: Cell, chooser_id: str) -> None:
    if _OVERRULED.isdisjoint(target.counts):
        return
    for instance in list(target.instances.values()):
        if instance.state in _OVERRULED:
            board.finish(target, instance, TaskState.SKIPPED, skipped_by(chooser_id))
