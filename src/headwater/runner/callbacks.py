"""Calling what authors asked to have called when a task or a run ends, or a deadline passes."""

import inspect
from collections.abc import Callable
from typing import Any

from headwater.model.jobs import RunCallback
from headwater.model.states import RunState, TaskState
from headwater.runner.task_context import add_task, as_pendulum, run_context
from headwater.runner.tracebacks import reason_of
from headwater.sdk.context import Context, set_current_context
from headwater.sdk.dag_run import DagRun
from headwater.sdk.exceptions import AirflowException, AirflowTaskTimeout
from headwater.sdk.logs import task_logger
from headwater.sdk.params import params_for
from headwater.sdk.task_instance import TaskInstance

log = task_logger()

_BY_STATE = {
    TaskState.SUCCESS: ("on_success_callback", None),
    TaskState.SKIPPED: ("on_skipped_callback", None),
    TaskState.UP_FOR_RETRY: ("on_retry_callback", "email_on_retry"),
    TaskState.FAILED: ("on_failure_callback", "email_on_failure"),
}


def call_all(owner: Any, name: str, context: Context) -> str | None:
    """One that fails does not keep the rest from running. Gives the first failure's reason."""
    given = getattr(owner, name, None) or ()
    reasons = [
        _guarded(name, callback, context)
        for callback in (given if isinstance(given, list | tuple | set) else [given])
    ]
    return next(filter(None, reasons), None)


def _guarded(name: str, callback: Callable[..., Any], *args: Any) -> str | None:
    try:
        result = callback(*args)
        if inspect.isgenerator(result):
            args[0]["outlet_events"].drain(result)
        elif inspect.isawaitable(result):
            import asyncio

            asyncio.run(_awaited(result))
    except (Exception, SystemExit, AirflowTaskTimeout) as error:
        log.exception("%s failed.", name)
        return f"{name} failed: {reason_of(error)}"
    return None


async def _awaited(pending: Any) -> None:
    await pending


def awaits_its_state(task: Any) -> bool:
    """Whether `after_task` could have anything to do."""
    names = ("email", *(name for name, _ in _BY_STATE.values()))
    return any(getattr(task, name, None) for name in names)


def after_task(context: Context, error: BaseException | None) -> str | None:
    """By the state that was committed, which alone says whether a failure is retried."""
    ti = context["ti"]
    if ti.state not in _BY_STATE:
        return None
    name, mail_switch = _BY_STATE[ti.state]
    if error is not None:
        context["exception"] = error
    failed = call_all(ti.task, name, context)
    if mail_switch and getattr(ti.task, "email", None) and getattr(ti.task, mail_switch, True):
        from headwater.runner.failure_mail import send_failure_mail

        failed = _guarded(mail_switch, send_failure_mail, context) or failed
    return failed


def perform_callback(job: RunCallback, dag: Any) -> str | None:
    """Gives the reason if a callback failed."""
    run = DagRun(job.run, dag)
    if job.deadline is not None:
        return _guarded("The deadline's callback", _call_deadline, job, run)
    context = run_context(run, job.events)
    context["reason"] = job.reason
    ti: TaskInstance | None
    if job.instance is not None:
        ti = TaskInstance(run, job.instance, dag.task_dict.get(job.instance.task_id))
    else:
        ti = _last_relevant(run)
    if ti is not None and ti.task is not None:
        add_task(context, ti)
    context["params"] = _params(run, context.get("task"))
    with set_current_context(context):
        if job.instance is None:
            succeeded = job.run.state is RunState.SUCCESS
            return call_all(dag, f"on_{'success' if succeeded else 'failure'}_callback", context)
        if "ti" not in context:
            return f"DAG '{dag.dag_id}' no longer has the task '{job.instance.task_id}'."
        return after_task(context, AirflowException(job.reason or job.instance.reason))


def _params(run: DagRun, task: Any) -> Any:
    """Params that do not validate may be why the run failed. Its callback must still be called."""
    try:
        return params_for(run.dag, task, run.conf)
    except Exception:
        return dict(run.conf)


def _last_relevant(run: DagRun) -> TaskInstance | None:
    """The instance that a run's callback is given: the last to fail, or else the last to end."""
    return max(
        (each for each in run.instances() if each.task is not None),
        key=lambda each: (each.state is TaskState.FAILED, each.end_date or run.queued_at, each.id),
        default=None,
    )


def _call_deadline(job: RunCallback, run: DagRun) -> None:
    callback = run.dag.deadline[job.deadline].callback
    context = Context(
        dag_run=_run_as_data(run),
        deadline={"id": f"{run.id}.{job.deadline}", "deadline_time": as_pendulum(job.due_at)},
    )
    callback.run(context)


def _run_as_data(run: DagRun) -> dict[str, Any]:
    """A deadline's callback gets the run as Airflow's REST API shows it."""
    dates = (
        *("logical_date", "data_interval_start", "data_interval_end"),
        *("run_after", "queued_at", "start_date", "end_date"),
    )
    return {
        "dag_id": run.dag_id,
        "dag_run_id": run.run_id,
        "run_type": run.run_type.value,
        "state": run.state.value,
        "conf": run.conf,
        "partition_key": run.partition_key,
        "duration": run.duration,
        **{
            name: (moment := getattr(run, name)) and moment.isoformat().replace("+00:00", "Z")
            for name in dates
        },
    }
