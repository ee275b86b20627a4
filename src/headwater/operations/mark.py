"""Setting the state of task instances, or of whole runs, by hand. A mark records no event."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, HOLDING_A_SLOT, SLEEPING, RunState, TaskState
from headwater.operations.changes import RunChange, reopened
from headwater.operations.clear import Shapes, within
from headwater.rules.clearing import Selection, cleared, marked, released_by, select_to_mark
from headwater.store import tasks
from headwater.store.database import Transaction


def plan_task_marks(
    tx: Transaction,
    chosen_runs: Sequence[Run],
    selection: Selection,
    state: TaskState,
    now: datetime,
) -> list[RunChange]:
    """Tasks downstream that had failed are cleared, and a finished run is judged again."""
    shapes = Shapes(tx)
    shapes.require_named_tasks(chosen_runs, selection)
    changes = []
    for run in chosen_runs:
        shape, instances = shapes.of(run), tasks.list_instances(tx, run.id)
        if (wanted := within(shape, selection)) is None:
            continue
        marks = [i for i in select_to_mark(shape, instances, wanted) if i.state is not state]
        if marks:
            released = released_by(shape, instances, marks)
            moves = [(each, marked(each, state, now)) for each in marks]
            moves += [(each, cleared(each, shape.tasks.get(each.task_id))) for each in released]
            changes.append(RunChange(run, reopened(run, now), moves))
    return changes


def plan_run_mark(tx: Transaction, run: Run, state: RunState, now: datetime) -> RunChange:
    """Success marks every task. Failure fails the tasks that have begun, and skips the others."""
    moves = [
        (instance, marked(instance, verdict, now))
        for instance in tasks.list_instances(tx, run.id)
        if (verdict := _verdict(instance, state)) is not instance.state
    ]
    if run.state is state:
        return RunChange(run, run, moves)
    reason = f"It was marked {state} by hand."
    after = replace(run, state=state, start_date=run.start_date or now, end_date=now, reason=reason)
    return RunChange(run, after, moves)


def _verdict(instance: TaskInstance, state: RunState) -> TaskState:
    if state is RunState.SUCCESS:
        return instance.state if instance.state is TaskState.REMOVED else TaskState.SUCCESS
    if instance.state in FINISHED:
        return instance.state
    begun = instance.state in HOLDING_A_SLOT or instance.state in SLEEPING
    return TaskState.FAILED if begun else TaskState.SKIPPED
