"""A clear or a mark of one run, with all that it sets off, planned so as to be shown first."""

from collections.abc import Sequence
from datetime import datetime

from headwater.model.base import Record
from headwater.model.errors import InvalidError
from headwater.model.runs import Run
from headwater.model.states import RunState, TaskState
from headwater.operations.cascade import Cascade, apply_cascade, plan_cascade
from headwater.operations.changes import RunChange, apply_changes
from headwater.operations.clear import Shapes, plan_clear, plan_whole_run
from headwater.operations.mark import plan_run_mark, plan_task_marks
from headwater.operations.survey import Survey
from headwater.rules.clearing import Selection
from headwater.rules.topology import Node, node_of
from headwater.store.database import Transaction


class Intervention(Record, frozen=True):
    changes: Sequence[RunChange]
    cascade: Cascade = Cascade()
    quiet: bool = False


class Wake(Record, frozen=True):
    """What the tasks that run again may announce, and who would hear of it."""

    assets: list[Node]
    consumers: list[str]
    further: list[str]


def plan_clearing(
    tx: Transaction, run: Run, selection: Selection, now: datetime, *, quiet: bool, cascade: bool
) -> Intervention:
    changes = plan_clear(tx, [run], selection, now, quiet=quiet)
    if not changes and selection == Selection():
        changes = [plan_whole_run(tx, run, now, quiet)]
    return Intervention(changes, plan_cascade(tx, changes) if cascade else Cascade(), quiet)


def plan_marking(
    tx: Transaction, run: Run, selection: Selection, state: str, now: datetime
) -> Intervention:
    """With no task named, the run itself is marked."""
    allowed = ("success", "failed", "skipped") if selection.task_ids else ("success", "failed")
    if state not in allowed:
        raise InvalidError(f"It cannot be marked {state!r:.50}. Choose {' or '.join(allowed)}.")
    if selection.task_ids:
        return Intervention(plan_task_marks(tx, [run], selection, TaskState(state), now))
    return Intervention([plan_run_mark(tx, run, RunState(state), now)])


def intervene(tx: Transaction, plan: Intervention, now: datetime) -> None:
    """In the transaction that planned it."""
    apply_changes(tx, plan.changes)
    apply_cascade(tx, plan.cascade, now, plan.quiet)


def wake_of(survey: Survey, plan: Intervention) -> Wake:
    shapes, uris = Shapes(survey.tx), {mark.name: mark.uri for mark in survey.marks}
    again = [
        (change.after, task)
        for change in plan.changes
        for _, new in change.moves
        if new.state is TaskState.NONE and (task := shapes.of(change.before).tasks.get(new.task_id))
    ]
    made = list(dict.fromkeys(node_of(each, uris) for _, task in again for each in task.outlets))
    if all(run.quiet for run, _ in again):
        return Wake(made, [], [])
    consumers = [node.name for node in survey.topology.around(made, "down") if node.kind == "dag"]
    further = [name for name in survey.topology.dags_downstream(made) if name not in consumers]
    return Wake(made, consumers, further)
