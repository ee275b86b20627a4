"""Creating a run with all that goes with it. Shared by the scheduler and the operations."""

from msgspec.structs import replace

from headwater.model.definitions import DeadlineAnchor
from headwater.model.queries import GetRuns
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunState
from headwater.rules.data_dates import data_dates_of
from headwater.rules.deadlines import deadline_time
from headwater.rules.progress import first_instances
from headwater.rules.shapes import Shape
from headwater.store import callbacks, runs, tasks
from headwater.store.database import Transaction


def launch_run(tx: Transaction, shape: Shape, draft: Run) -> tuple[Run, list[TaskInstance]]:
    """Store the run, its task instances and its deadlines.

    Anyone but the scheduler launches it `QUEUED`, and leaves a nudge that names it.
    """
    dated = replace(draft, data_dates=data_dates_of(draft, shape.definition.schedule))
    run = runs.create_run(tx, dated)
    instances = tasks.create_instances(tx, run, first_instances(shape, run), shape.tasks)
    for index, deadline in enumerate(shape.definition.deadlines):
        history: list[Run] = []
        if deadline.anchor is DeadlineAnchor.AVERAGE_RUNTIME:
            recent = GetRuns(run.dag_id, states=(RunState.SUCCESS,), limit=deadline.max_runs)
            history = runs.search_runs(tx, recent)
        if (due_at := deadline_time(deadline, run, history)) is not None:
            owed = callbacks.Callback(0, run.id, due_at, "deadline_missed", deadline=index)
            callbacks.owe_callback(tx, owed)
    return run, instances
