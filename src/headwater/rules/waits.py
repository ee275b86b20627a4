"""Where a wait for another DAG stands."""

from collections.abc import Sequence
from datetime import datetime

from headwater.model.base import Record
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState
from headwater.model.waits import DagWait, WaitVerdict


class Sighting(Record, frozen=True):
    """One run that is waited for, as it is now."""

    sought: datetime | str
    run: Run | None = None
    task_ids: tuple[str, ...] = ()
    """The tasks waited for, with a group's spelled out."""
    instances: tuple[TaskInstance, ...] = ()


def judge(wait: DagWait, sightings: Sequence[Sighting]) -> WaitVerdict:
    """Any failure decides, then any skip; else every subject must be in an allowed state."""
    subjects = [subject for sighting in sightings for subject in _subjects(wait, sighting)]
    for outcome, states in (("failed", wait.failed_states), ("skipped", wait.skipped_states)):
        for text, state in subjects:
            if state in states:
                return WaitVerdict(outcome, text)
    wanted = " or ".join(wait.allowed_states)
    for text, state in subjects:
        if state not in wait.allowed_states:
            return WaitVerdict("waiting", text if state is None else f"{text}, not {wanted}")
    return WaitVerdict("allowed", subjects[0][0] if len(subjects) == 1 else f"all are {wanted}")


def _subjects(wait: DagWait, seen: Sighting) -> list[tuple[str, str | None]]:
    """A description and a state for each thing waited for. What does not exist has no state."""
    if seen.run is None:
        sought = seen.sought
        which = (
            f"id {sought!r}" if isinstance(sought, str) else f"logical date {sought.isoformat()}"
        )
        return [(f"DAG {wait.dag_id} has no run with {which}", None)]
    run = f"run {seen.run.run_id} of DAG {wait.dag_id}"
    if not wait.task_ids and wait.group_id is None:
        return [(f"{run} is {seen.run.state}", seen.run.state.value)]
    if not seen.task_ids:
        return [(f"{run} has no task group {wait.group_id!r}", None)]
    present = [i for i in seen.instances if i.state is not TaskState.REMOVED]
    absent = sorted(set(seen.task_ids) - {instance.task_id for instance in present})
    return [
        *((f"{run} has no task {task_id!r}", None) for task_id in absent),
        *((f"task {i.task_id} in {run} is {i.state}", i.state.value) for i in present),
    ]
