"""What an `ExternalTaskSensor` waits for: whether it exists, and how to tell the user about it."""

from collections.abc import Collection
from datetime import datetime

from headwater.model.queries import GetDag, GetRuns
from headwater.model.runs import DagStatus
from headwater.model.waits import DagWait
from headwater.rules.suggestions import nearest
from headwater.sdk import channel
from headwater.sdk.sensors import external_errors as errors

_NEIGHBOURS = 2
_EXPLAINED_DATES = 3


def describe(wait: DagWait) -> str:
    dates = ", ".join(date.isoformat() for date in wait.logical_dates)
    target = f"DAG {wait.dag_id!r} at logical date {dates}"
    if wait.task_ids:
        return f"task {', '.join(map(repr, wait.task_ids))} of {target}"
    return f"group {wait.group_id!r} of {target}" if wait.group_id else target


def absence(wait: DagWait) -> errors.AirflowExternalTaskSensorException | None:
    """The error that says which part of the target does not exist, if one does not."""
    known = channel.ask(GetDag(wait.dag_id))
    if known is None:
        return errors.ExternalDagNotFoundError(
            f"DAG {wait.dag_id!r} is not known. Check external_dag_id, and that its file loads."
        )
    if known.dag.status is DagStatus.REMOVED:
        return errors.ExternalDagDeletedError(
            f"DAG {wait.dag_id!r} was removed: {known.dag.file} no longer defines it."
        )
    task_ids = {task.task_id for task in known.definition.tasks}
    for task_id in wait.task_ids:
        if task_id not in task_ids:
            return errors.ExternalTaskNotFoundError(_lacks(wait, "task", task_id, task_ids))
    group_ids = {group.group_id for group in known.definition.groups}
    if wait.group_id and wait.group_id not in group_ids:
        return errors.ExternalTaskGroupNotFoundError(
            _lacks(wait, "group", wait.group_id, group_ids)
        )
    return None


def failure(wait: DagWait, reason: str) -> errors.AirflowExternalTaskSensorException:
    message = f"Stopped waiting for {describe(wait)}: {reason}"
    if wait.task_ids:
        return errors.ExternalTaskFailedError(message)
    if wait.group_id:
        return errors.ExternalTaskGroupFailedError(message)
    return errors.ExternalDagFailedError(message)


def notes(wait: DagWait) -> list[str]:
    """What may keep this wait from ever ending: a wrong name, or a date that no run has."""
    if error := absence(wait):
        return [str(error)]
    runs = channel.ask(GetRuns(wait.dag_id, logical_dates=wait.logical_dates))
    missing = sorted(set(wait.logical_dates) - {run.logical_date for run in runs})
    return [_no_run_at(wait.dag_id, date) for date in missing[:_EXPLAINED_DATES]]


def _no_run_at(dag_id: str, date: datetime) -> str:
    earlier = channel.ask(GetRuns(dag_id, before=date, limit=_NEIGHBOURS))
    later = channel.ask(GetRuns(dag_id, after=date, ascending=True, limit=_NEIGHBOURS))
    opening = f"DAG {dag_id!r} has no run with logical date {date.isoformat()}"
    if not earlier and not later:
        return f"{opening}, and no other run either."
    neighbours = ", ".join(
        f"{run.logical_date.isoformat()} ({run.state})"
        if run.logical_date
        else f"{run.run_id} (no logical date)"
        for run in [*reversed(earlier), *later]
    )
    return (
        f"{opening}. The nearest: {neighbours}. "
        "If the two DAGs' dates differ, set execution_delta or execution_date_fn."
    )


def _lacks(wait: DagWait, kind: str, name: str, known: Collection[str]) -> str:
    guess = nearest(name, sorted(known))
    hint = f" Did you mean {guess!r}?" if guess else ""
    return f"DAG {wait.dag_id!r} has no {kind} {name!r}.{hint}"
