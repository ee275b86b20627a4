"""How a run ends: by its last tasks, by a time-out, by failing fast or in a deadlock."""

from datetime import datetime

from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, RunState, TaskState
from headwater.rules.boards import Board, Cell
from headwater.rules.shapes import Shape
from headwater.rules.verdicts import listed

Ending = tuple[RunState, str | None]

_BROKEN = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
_FAIL_FAST = "the DAG has fail_fast, and"


def timeout_at(shape: Shape, run: Run) -> datetime | None:
    """When `advance` must be called to end the run, if it is still going."""
    timeout = shape.definition.run_timeout
    return None if timeout is None or run.start_date is None else run.start_date + timeout


def time_out(board: Board) -> str | None:
    """Past the run's time-out, skip all that is unfinished. Gives the reason if it did."""
    limit = timeout_at(board.shape, board.run)
    if limit is None or board.now < limit or FINISHED.issuperset(states_present(board)):
        return None
    reason = f"the run took longer than its dagrun_timeout of {board.shape.definition.run_timeout}"
    for cell in board.all_cells():
        for instance in _unfinished(cell):
            board.finish(cell, instance, TaskState.SKIPPED, reason)
    for position, stray in enumerate(board.strays):
        if stray.state not in FINISHED:
            board.finish_stray(position, TaskState.SKIPPED, reason)
    return reason


def fail_fast(board: Board) -> None:
    """After a failure, stop every other task but the teardowns."""
    culprits = {instance.task_id for instance in _fresh_failures(board)}
    if not culprits:
        return
    for cell in board.all_cells():
        others = culprits - {cell.node.task.task_id}
        if cell.node.task.is_teardown or not others:
            continue
        for instance in _unfinished(cell):
            state = TaskState.FAILED if instance.state is TaskState.RUNNING else TaskState.SKIPPED
            board.finish(cell, instance, state, f"{_FAIL_FAST} {min(others)!r} failed")


def _fresh_failures(board: Board) -> list[TaskInstance]:
    """A failure from before the run was cleared must not stop the tasks that were cleared."""
    since = max(board.run.queued_at, board.run.start_date or board.run.queued_at)
    return [
        instance
        for cell in board.all_cells()
        for instance in cell.in_state(TaskState.FAILED)
        if (instance.end_date or since) >= since
        and not (instance.reason or "").startswith(_FAIL_FAST)
    ]


def _unfinished(cell: Cell) -> list[TaskInstance]:
    return [instance for instance in cell.instances.values() if instance.state not in FINISHED]


def states_present(board: Board) -> set[TaskState]:
    states = {stray.state for stray in board.strays}
    for cell in board.all_cells():
        states.update(cell.counts)
    return states


def conclude(board: Board) -> Ending:
    """The state of a run whose instances have all finished."""
    deciding = board.shape.deciding_tasks
    if board.shape.definition.fail_fast:
        # The last tasks were skipped, not failed, and that must not pass for success.
        tasks = board.shape.definition.tasks
        deciding += tuple(task.task_id for task in tasks if not task.is_teardown)
    broken = [
        task_id
        for task_id in deciding
        for cell in board.cells.get(task_id, {}).values()
        if not _BROKEN.isdisjoint(cell.counts)
    ]
    if not broken:
        return RunState.SUCCESS, None
    failed = [c.node.task.task_id for c in board.all_cells() if TaskState.FAILED in c.counts]
    names = [repr(task_id) for task_id in dict.fromkeys(failed or broken)]
    subject = f"{'tasks' if len(names) > 1 else 'task'} {listed(names)}"
    return RunState.FAILED, f"{subject} {'failed' if failed else 'could not run'}"
