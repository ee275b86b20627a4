"""What an exception out of a task means for its attempt."""

from datetime import UTC, datetime

from headwater.model.base import utc
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.waits import Deferral, TriggerWait
from headwater.runner.tracebacks import as_reason, reason_of
from headwater.sdk import serde
from headwater.sdk.context import Context, explain_missing_date
from headwater.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTerminated,
    TaskDeferred,
)
from headwater.sdk.logs import task_logger
from headwater.sdk.retry_policies import RetryAction, RetryDecision, consult
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.timezone import coerce_datetime

log = task_logger()

ENDS_WITHOUT_FAILING = (TaskDeferred, AirflowRescheduleException, AirflowSkipException)


def limits_whole_try(task: object) -> bool:
    """Whether `execution_timeout` counts time spent deferred. In reschedule mode it does not."""
    return not getattr(task, "reschedule", False)


def pause_or_skip(signal: BaseException, ti: TaskInstance) -> TaskReport:
    """For one of `ENDS_WITHOUT_FAILING`. Raises if a deferral cannot be stored."""
    if isinstance(signal, TaskDeferred):
        return _deferred(signal, ti)
    if isinstance(signal, AirflowRescheduleException):
        return _rescheduled(utc(coerce_datetime(signal.reschedule_date)), ti)
    reason = as_reason(str(signal)) or None
    log.info("Skipped%s", f": {reason}" if reason else ".")
    return TaskReport(Outcome.SKIPPED, reason)


def _rescheduled(wake_at: datetime, ti: TaskInstance, reason: str | None = None) -> TaskReport:
    log.info("Rescheduled for %s.", wake_at.isoformat(timespec="seconds"))
    deferral = Deferral(count=ti.sleeps + 1)
    return TaskReport(Outcome.RESCHEDULED, reason, wake_at=wake_at, deferral=deferral)


def _deferred(deferred: TaskDeferred, ti: TaskInstance) -> TaskReport:
    trigger = deferred.trigger
    if not hasattr(trigger, "native_wait"):
        raise TypeError(f"defer() needs a BaseTrigger, not a {type(trigger).__name__}.")
    wait = trigger.native_wait() or TriggerWait(trigger.call())
    try:
        kwargs = serde.dumps(deferred.kwargs or {})
    except (TypeError, ValueError) as error:
        raise TypeError(f"The kwargs of defer() cannot be stored: {error}.") from None
    limits = []
    if deferred.timeout is not None:
        limits.append(datetime.now(UTC) + deferred.timeout)
    if ti.task.execution_timeout is not None and limits_whole_try(ti.task):
        limits.append(ti.first_started + ti.task.execution_timeout)
    log.info("Deferred until %s fires.", type(trigger).__name__)
    deferral = Deferral(wait, deferred.method_name, kwargs, count=ti.sleeps + 1)
    return TaskReport(Outcome.DEFERRED, wake_at=min(limits, default=None), deferral=deferral)


def failure(error: BaseException, ti: TaskInstance, context: Context) -> TaskReport:
    _explain_date_lookup(error, context)
    log.error("The task failed.", exc_info=error)
    reason = reason_of(error)
    if isinstance(error, AirflowFailException | AirflowSensorTimeout):
        return TaskReport(Outcome.FAILED, reason, may_retry=False)
    policy = getattr(ti.task, "retry_policy", None)
    if policy is None or isinstance(error, AirflowTaskTerminated):
        return TaskReport(Outcome.FAILED, reason)
    decision = consult(policy, error, ti.try_number, ti.max_tries, context)
    if decision.action is RetryAction.DEFAULT:
        return TaskReport(Outcome.FAILED, reason)
    verdict = ": ".join(filter(None, (decision.action.value, decision.reason)))
    log.info("The retry policy says %s", verdict)
    return _as_decided(decision, as_reason(f"{reason} (the retry policy says {verdict})"), ti)


def _explain_date_lookup(error: BaseException, context: Context) -> None:
    """A function's `**context` is a plain dict, whose KeyError cannot say why a date is absent."""
    key = error.args[0] if type(error) is KeyError and error.args else None
    absent = isinstance(key, str) and key not in context
    if absent and (explanation := explain_missing_date(context, str(key))):
        error.add_note(explanation)


def _as_decided(decision: RetryDecision, reason: str, ti: TaskInstance) -> TaskReport:
    if decision.action is not RetryAction.RESCHEDULE:
        may_retry = decision.action is RetryAction.RETRY
        return TaskReport(
            Outcome.FAILED, reason, may_retry=may_retry, retry_delay=decision.retry_delay
        )
    now = datetime.now(UTC)
    most, longest = decision.max_reschedules, decision.reschedule_timeout
    if (most and ti.sleeps >= most) or (
        longest and ti.sleeps and now - ti.first_started >= longest
    ):
        log.info("The policy's limit on reschedules is reached, so the task's retries apply.")
        return TaskReport(Outcome.FAILED, reason)
    delay = ti.task.retry_delay if decision.retry_delay is None else decision.retry_delay
    return _rescheduled(now + delay, ti, reason)
