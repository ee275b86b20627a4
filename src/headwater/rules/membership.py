"""Which task instances a run should have: by the definition, the run's date and its loops."""

from headwater.model.definitions import Loop, TaskDefinition
from headwater.model.runs import Run
from headwater.model.states import RunType, TaskState
from headwater.rules.boards import UNEXPANDED, Board, Cell
from headwater.rules.expansion import first_indexes
from headwater.rules.shapes import Node


def complete(board: Board) -> None:
    """Create the instances that are missing, and remove waiting ones that have no place."""
    for position, stray in enumerate(board.strays):
        if stray.state is TaskState.NONE:
            reason = "the DAG no longer has this task, or no longer maps or loops it in this way"
            board.finish_stray(position, TaskState.REMOVED, reason)
    for task_id, node in board.shape.nodes.items():
        if node.loop is None:
            iterations = board.cells.get(task_id)
            if iterations is None or not iterations[0].instances:
                _fill(board, node, 0)
    for loop, task_ids in board.shape.loops.items():
        last = board.last_iteration[loop] = _last_iteration(board, loop)
        for iteration in range(1, last + 1):
            for task_id in task_ids:
                _fill(board, board.shape.nodes[task_id], iteration)


def is_ahead(board: Board, cell: Cell) -> bool:
    """Whether it is a cleared iteration that no gate has asked for again."""
    loop = cell.node.loop
    return loop is not None and cell.iteration > board.last_iteration[loop]


def _takes_part(task: TaskDefinition, run: Run) -> bool:
    date = run.logical_date
    if date is None or run.run_type is RunType.BACKFILL:
        return True
    return (task.start_date or date) <= date <= (task.end_date or date)


def _fill(board: Board, node: Node, iteration: int) -> None:
    if not _takes_part(node.task, board.run):
        return
    cell = board.cell(node, iteration)
    if not cell.instances:
        # As in Airflow, later iterations expand even a fixed list only once the task is ready.
        for index in first_indexes(node) if iteration <= 1 else (UNEXPANDED,):
            board.add(cell, index)


def _last_iteration(board: Board, loop: Loop) -> int:
    gates = board.cells.get(loop.gate_task_id, {})
    for iteration in range(1, loop.max_iterations):
        gate = gates[iteration].instances.get(UNEXPANDED) if iteration in gates else None
        if gate is None or gate.state is not TaskState.SUCCESS or not gate.loops_again:
            return iteration
    return loop.max_iterations
