"""The work that a forked process is given, and what it reports back.

A process reads one job, asks any number of queries, sends one result and waits for its answer,
which comes only once the result is committed. It may ask more queries after that.
"""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from headwater.model.assets import TriggerCall
from headwater.model.base import Record, Variant
from headwater.model.events import Event, NewEvent, StoredAsset
from headwater.model.freshness import Alert
from headwater.model.partitions import Route
from headwater.model.queries import Query
from headwater.model.runs import Run, TaskInstance
from headwater.model.timetables import Interval, Tick
from headwater.model.waits import Deferral


class RunTask(Variant, frozen=True):
    run: Run
    instance: TaskInstance
    log_path: str
    events: tuple[Event, ...] = ()
    """The run's triggering events, oldest first."""
    deferral: Deferral | None = None
    has_checks: bool = False
    """Some asset has check functions, so those of the task's events must be asked for."""
    only_checks: bool = False
    """The task is not to be run: it has a process only for its outlets' check functions."""
    only_render: bool = False
    """The task is not to be run: its template fields are rendered and reported."""
    shares_process: bool = False
    """Its process may go on to run other tasks that say so too."""
    may_leave_early: bool = False
    """With no use for its committed state, it need not wait to hear it."""


class RunCallback(Variant, frozen=True):
    """A DAG's callback; a deadline's, if `deadline`; or a lost task's, if `instance`."""

    run: Run
    log_path: str
    reason: str = ""
    events: tuple[Event, ...] = ()
    instance: TaskInstance | None = None
    deadline: int | None = None
    """An index into the DAG's deadlines."""
    due_at: datetime | None = None


class AskTicks(Variant, frozen=True):
    """A custom timetable's next tick after `last`, or all of them from `earliest` to `latest`."""

    dag_id: str
    last: Tick | None = None
    earliest: datetime | None = None
    latest: datetime | None = None


class AskInterval(Variant, frozen=True):
    """A custom timetable's interval for a manual run."""

    dag_id: str
    run_after: datetime


class AskRoutes(Variant, frozen=True):
    """What a DAG's custom mappers make of these events' partition keys."""

    dag_id: str
    events: tuple[Event, ...]


Job = RunTask | RunCallback | AskTicks | AskInterval | AskRoutes


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    RESCHEDULED = "rescheduled"


class TaskReport(Query[TaskInstance | None], frozen=True):
    """How an attempt ended. The answer is the instance as committed, or None if fenced out."""

    outcome: Outcome
    reason: str | None = None
    xcoms: dict[str, str] = {}  # noqa: RUF012
    """All that this attempt pushed, as JSON text in the SDK's value encoding."""
    events: tuple[NewEvent, ...] = ()
    """Recorded only on success."""
    result_length: int | None = None
    skips: tuple[str, ...] = ()
    loops_again: bool = False
    may_retry: bool = True
    retry_delay: timedelta | None = None
    """A retry policy's delay, in place of the task's."""
    wake_at: datetime | None = None
    """When a reschedule is due, or a deferral times out."""
    deferral: Deferral | None = None
    rendered_fields: dict[str, Any] = {}  # noqa: RUF012
    """With secrets masked."""
    rendered_map_index: str | None = None


class Routing(Record, frozen=True):
    """Where one event goes, or why it goes nowhere."""

    routes: tuple[Route, ...] = ()
    error: str | None = None


class JobReport(Query[None], frozen=True):
    """The result of any job but a task."""

    error: str | None = None
    ticks: tuple[Tick, ...] = ()
    interval: Interval | None = None
    routings: tuple[Routing, ...] = ()


class SendAlert(Variant, frozen=True):
    """To a courier, which answers with a `JobReport`."""

    alert: Alert
    url: str | None
    """None for a callback."""
    log_path: str


class StartTrigger(Variant, frozen=True):
    """To the trigger process: run this for a deferred task, or to watch an asset."""

    key: str
    trigger: TriggerCall
    log_path: str
    run: Run | None = None
    instance: TaskInstance | None = None
    asset: StoredAsset | None = None


class CancelTrigger(Variant, frozen=True):
    key: str


class TriggerFired(Query[None], frozen=True):
    """From the trigger process. It lets the trigger go on only once this is answered."""

    key: str
    payload: str | None = None
    """JSON text in the SDK's value encoding."""
    error: str | None = None
