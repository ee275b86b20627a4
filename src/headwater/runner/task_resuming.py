"""Entering a task's code: afresh, or where a deferral left it."""

from typing import Any

from headwater.model.waits import Deferral, TimeWait
from headwater.runner.task_context import as_pendulum
from headwater.sdk import serde
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowFailException, AirflowSkipException
from headwater.sdk.triggers.base import TaskEnding

_FAIL = "__fail__"


def enter(task: Any, deferral: Deferral | None, context: Context) -> Any:
    if deferral is not None and deferral.wait is not None:
        return _resume(task, deferral, context)
    return task.execute(context=context) if _names_context(task) else task.execute(context)


def _names_context(task: Any) -> bool:
    """Airflow passes it by keyword, which `execute(self, **kwargs)` relies on."""
    code = getattr(task.execute, "__code__", None)
    return code is None or code.co_argcount < 2


def _resume(task: Any, deferral: Deferral, context: Context) -> Any:
    if deferral.timed_out:
        return task.resume_execution(_FAIL, {"error": "Trigger timeout"}, context)
    if deferral.error is not None:
        return task.resume_execution(_FAIL, {"error": deferral.error}, context)
    event = _event(deferral)
    if isinstance(event, TaskEnding):
        return _end_as_told(event, context)
    kwargs = {**serde.loads(deferral.kwargs), "event": event}
    return task.resume_execution(deferral.method, kwargs, context)


def _event(deferral: Deferral) -> Any:
    if isinstance(deferral.wait, TimeWait):
        return as_pendulum(deferral.wait.until)
    return deferral.verdict if deferral.payload is None else serde.loads(deferral.payload)


def _end_as_told(ending: TaskEnding, context: Context) -> None:
    for key, value in ending.xcoms.items():
        context["ti"].xcom_push(key, value)
    if ending.state == "skipped":
        raise AirflowSkipException("Its trigger skipped it.")
    if ending.state == "failed":
        raise AirflowFailException("Its trigger failed it.")
