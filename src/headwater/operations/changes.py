"""Changes that a user makes to a run: planned first, so that they can be shown, then applied."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunState
from headwater.store.callbacks import call_off_deadlines
from headwater.store.database import Transaction
from headwater.store.gates import lift_gates
from headwater.store.nudges import Nudge, leave_nudge
from headwater.store.runs import move_run
from headwater.store.tasks import move_instances


class RunChange(Record, frozen=True):
    before: Run
    after: Run
    moves: Sequence[tuple[TaskInstance, TaskInstance]]
    """Each task instance as it is, and as it will be."""


def reopened(run: Run, now: datetime) -> Run:
    """A finished run queues again, so that limits on runs hold. Its time-outs start afresh."""
    return run if run.state in (RunState.QUEUED, RunState.RUNNING) else requeued(run, now)


def requeued(run: Run, now: datetime) -> Run:
    return replace(
        run,
        state=RunState.QUEUED,
        queued_at=now,
        start_date=None,
        end_date=None,
        reason=None,
        clear_number=run.clear_number + 1,
    )


def apply_changes(tx: Transaction, changes: Iterable[RunChange]) -> None:
    """In the transaction that planned them."""
    for change in changes:
        move_instances(tx, change.moves)
        if change.after != change.before:
            move_run(tx, change.before, change.after)
        if change.after.end_date is not None:
            call_off_deadlines(tx, change.after.id, change.after.end_date)
            lift_gates(tx, change.after.id)
        leave_nudge(tx, Nudge(change.before.dag_id, change.before.id))
