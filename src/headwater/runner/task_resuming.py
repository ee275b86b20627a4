"""Entering a task's code: afresh, by way of a trigger, or where a deferral left it."""

from typing import Any

from headwater.model.waits import Deferral, TimeWait
from headwater.runner.task_context import as_pendulum
from headwater.sdk import serde
from headwater.sdk.classes import import_string
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowFailException, AirflowSkipException, TaskDeferred
from headwater.sdk.triggers.base import TaskEnding

_FAIL = "__fail__"


def enter(task: Any, deferral: Deferral | None, context: Context) -> Any:
    if deferral is not None and deferral.wait is not None:
        return _resume(task, deferral, context)
    if getattr(task, "start_from_trigger", False) and getattr(task, "start_trigger_args", None):
        raise _deferral_at_start(task)
    return task.execute(context=context) if _names_context(task) else task.execute(context)


def _names_context(task: Any) -> bool:
    """Airflow passes it by keyword, which `execute(self, **kwargs)` relies on."""
    code = getattr(task.execute, "__code__", None)
    return code is None or code.co_argcount < 2


def _deferral_at_start(task: Any) -> TaskDeferred:
    start = task.start_trigger_args
    # These were copied from the operator's fields before those were rendered.
    kwargs = {
        name: getattr(task, name) if name in task.template_fields else value
        for name, value in (start.trigger_kwargs or {}).items()
    }
    return TaskDeferred(
        trigger=import_string(start.trigger_cls)(**kwargs),
        method_name=start.next_method,
        kwargs=start.next_kwargs,
        timeout=start.timeout,
    )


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
