"""What each step of an attempt makes of its task instance."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.definitions import Retries, TaskDefinition
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.runs import TaskInstance
from headwater.model.states import TaskState
from headwater.model.waits import TimeWait

KILL_GRACE_SECONDS = 5.0
TIME_FOR_CALLBACKS = timedelta(minutes=5)
TIME_TO_NOTICE_A_TIMEOUT = timedelta(seconds=5)

_LONGEST_BACKOFF = timedelta(hours=24)


def queued(instance: TaskInstance, now: datetime) -> TaskInstance:
    return replace(instance, state=TaskState.QUEUED, attempt=instance.attempt + 1, queued_at=now)


def never_started(instance: TaskInstance) -> TaskInstance:
    """No user code ran, so no try is used up."""
    return replace(instance, state=TaskState.SCHEDULED)


def started(instance: TaskInstance, now: datetime) -> TaskInstance:
    if instance.resuming:
        return replace(instance, state=TaskState.RUNNING, end_date=None, reason=None)
    return replace(
        instance,
        state=TaskState.RUNNING,
        try_number=instance.try_number + 1,
        start_date=now,
        end_date=None,
        result_length=None,
        skips=(),
        loops_again=False,
        reason=None,
    )


def overdue_reason(limit: timedelta | None) -> str:
    return f"It ran past its execution_timeout of {limit} and did not stop, so it was killed."


def woken(instance: TaskInstance) -> TaskInstance:
    return replace(instance, state=TaskState.SCHEDULED, wake_at=None)


def has_napped(instance: TaskInstance, now: datetime) -> bool:
    """Whether its wait for the next try, or the next poke, is over."""
    is_napping = instance.state in (TaskState.UP_FOR_RETRY, TaskState.UP_FOR_RESCHEDULE)
    return is_napping and (instance.wake_at is None or instance.wake_at <= now)


def reported(
    instance: TaskInstance, task: TaskDefinition, report: TaskReport, now: datetime
) -> TaskInstance:
    ended = replace(instance, end_date=now, resuming=False, wake_at=None, reason=report.reason)
    match report.outcome:
        case Outcome.SUCCESS:
            return replace(
                ended,
                state=TaskState.SUCCESS,
                result_length=report.result_length,
                skips=report.skips,
                loops_again=report.loops_again,
            )
        case Outcome.SKIPPED:
            return replace(ended, state=TaskState.SKIPPED)
        case Outcome.RESCHEDULED:
            wake_at = report.wake_at or now
            return replace(ended, state=TaskState.UP_FOR_RESCHEDULE, resuming=True, wake_at=wake_at)
        case Outcome.DEFERRED:
            sleeping = replace(ended, state=TaskState.DEFERRED, resuming=True, end_date=None)
            return replace(sleeping, wake_at=_first_alarm(report))
    if not report.may_retry or instance.try_number > instance.max_tries:
        return replace(ended, state=TaskState.FAILED)
    delay = report.retry_delay
    if delay is None:
        tries_used = instance.try_number - (instance.max_tries - task.retries.count)
        delay = retry_delay(task.retries, max(tries_used, 1))
    return replace(ended, state=TaskState.UP_FOR_RETRY, wake_at=_later(now, delay))


def _first_alarm(report: TaskReport) -> datetime | None:
    wait = report.deferral and report.deferral.wait
    if isinstance(wait, TimeWait):
        return min(wait.until, report.wake_at or wait.until)
    return report.wake_at


def _later(now: datetime, delay: timedelta) -> datetime:
    return now + min(delay, timedelta(days=365_000))


def retry_delay(retries: Retries, failed_tries: int) -> timedelta:
    if not retries.backoff:
        return retries.delay
    longest = retries.max_delay or max(_LONGEST_BACKOFF, retries.delay)
    try:
        return min(retries.delay * retries.backoff ** (failed_tries - 1), longest)
    except OverflowError:
        return longest
