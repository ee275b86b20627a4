"""Judging the waiting task instances of a run, until no verdict leads to another."""

from collections.abc import Iterator

from headwater.model.states import FINISHED
from headwater.rules import endings
from headwater.rules.boards import UNEXPANDED, Board, Cell
from headwater.rules.expansion import resize
from headwater.rules.membership import is_ahead
from headwater.rules.readiness import Judge, Judged
from headwater.rules.trigger_rules import WAIT
from headwater.rules.verdicts import READY


def settle(board: Board, judge: Judge) -> None:
    """Decide in waves, each blind to its own outcomes, as the passes of Airflow's scheduler are.

    It matters where a skip and a failure both travel towards a task: the nearer one decides.
    """
    cells = list(board.all_cells())
    while cells := [cell for cell in cells if WAIT in cell.counts and not is_far_off(board, cell)]:
        cells.sort(key=lambda cell: cell.node.position)
        stirred: set[str] = set()
        decided = [(cell, expand_and_judge(board, judge, cell, stirred)) for cell in cells]
        for cell, judged in decided:
            if carry_out(board, cell, judged):
                stirred.add(cell.node.task.task_id)
        if not stirred:
            return
        if board.shape.definition.fail_fast:
            endings.fail_fast(board)
            stirred.update(board.cells)  # It may have ended any task, and teardowns wait for those.
        cells = list(_watching(board, stirred))


def is_far_off(board: Board, cell: Cell) -> bool:
    """Most tasks of a run wait for others that have not ended, which takes no judging to see."""
    if not cell.node.follows_plainly:
        return False
    for task_id in cell.node.task.upstream:
        seen = board.seen_from(cell, task_id)
        if seen is None or not seen.instances or not FINISHED.isdisjoint(seen.counts):
            return False
    return True


def expand_and_judge(board: Board, judge: Judge, cell: Cell, stirred: set[str]) -> list[Judged]:
    width = judge.width(cell)
    if isinstance(width, int) and not is_ahead(board, cell):
        if UNEXPANDED in cell.instances:
            judged = judge.verdicts(cell, width)
            if judged[0][0] is not READY:
                return judged
        if resize(board, cell, width):
            stirred.add(cell.node.task.task_id)
    return judge.verdicts(cell, width)


def carry_out(board: Board, cell: Cell, judged: list[Judged]) -> bool:
    """Carry out the verdicts. True if an instance finished."""
    finished = False
    for verdict, instances in judged:
        if verdict is READY:
            for instance in instances:
                board.schedule(cell, instance)
        elif verdict.state is not WAIT:
            finished, reason = True, verdict.explain()
            for instance in instances:
                board.finish(cell, instance, verdict.state, reason)
    return finished


def _watching(board: Board, task_ids: set[str]) -> Iterator[Cell]:
    shape = board.shape
    watchers = {watcher for task_id in task_ids for watcher in shape.watchers[task_id]}
    for loop, members in shape.loops.items():
        if loop.gate_task_id in task_ids:
            watchers.update(members)
    for watcher in watchers:
        yield from board.cells.get(watcher, {}).values()
