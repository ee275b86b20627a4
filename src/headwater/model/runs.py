"""Stored DAGs, their runs and the runs' task instances."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any

from headwater.model.base import Record
from headwater.model.states import RunState, RunType, TaskState
from headwater.model.timetables import Interval, Tick


class DagStatus(StrEnum):
    LOADED = "loaded"
    BROKEN = "broken"
    """Its file no longer loads. Events for it wait."""
    REMOVED = "removed"
    """No file defines it any more."""


class Dag(Record, frozen=True):
    dag_id: str
    file: str
    version_id: int
    paused: bool
    status: DagStatus = DagStatus.LOADED
    status_since: datetime | None = None
    last_tick: Tick | None = None
    """The latest tick that was run or skipped on request."""
    next_tick: Tick | None = None
    clock_error: str | None = None
    """Why a custom timetable gave no answer."""
    round_ends: datetime | None = None
    """The cron time of `wait_until` by which a run is owed."""


class Run(Record, frozen=True):
    id: int
    """0 until stored."""
    dag_id: str
    run_id: str
    run_type: RunType
    state: RunState
    version_id: int
    run_after: datetime
    queued_at: datetime
    logical_date: datetime | None = None
    interval: Interval | None = None
    partition_key: str | None = None
    partition_date: datetime | None = None
    conf: dict[str, Any] = {}  # noqa: RUF012
    start_date: datetime | None = None
    end_date: datetime | None = None
    backfill_id: int | None = None
    clear_number: int = 0
    reason: str | None = None
    """Why it ended as it did."""
    data_dates: tuple[date, ...] = ()
    """The days that its data is for: its events' or else its own, in order."""
    match_value: str | None = None
    missing_assets: tuple[str, ...] = ()
    """The inputs that it went without at its deadline."""
    quiet: bool = False
    """Its events are recorded, and wake nobody."""

    @property
    def data_date(self) -> date | None:
        return self.data_dates[0] if len(self.data_dates) == 1 else None

    @property
    def order_date(self) -> datetime:
        """Its place among its DAG's runs: what "previous" means, with the id breaking ties."""
        return self.logical_date or self.run_after


class TaskInstance(Record, frozen=True):
    id: int
    """0 until stored."""
    dag_run_id: int
    task_id: str
    map_index: int = -1
    """-1 if the task is not mapped, or not expanded yet."""
    iteration: int = 0
    """Counted from 1 inside a loop; 0 outside."""
    state: TaskState = TaskState.NONE
    try_number: int = 0
    """Tries begun. Waking from a deferral or a reschedule continues the same try."""
    max_tries: int = 0
    """A failed try is retried while `try_number <= max_tries`."""
    attempt: int = 0
    """The fence: it rises with every dispatch and every change by a user."""
    resuming: bool = False
    """The next dispatch continues the current try."""
    queued_at: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    wake_at: datetime | None = None
    """When a retry or reschedule is due, or a deferral times out."""
    result_length: int | None = None
    """None if it returned nothing; -1 if what it returned cannot be mapped over."""
    skips: tuple[str, ...] = ()
    """The downstream tasks that it chose to skip."""
    loops_again: bool = False
    """A loop's gate that asked for another iteration."""
    reason: str | None = None
    """Why it is in this state, if it did not simply succeed."""


class Pool(Record, frozen=True):
    name: str
    slots: int
    """-1 for no limit."""
    description: str = ""
    include_deferred: bool = False


class Backfill(Record, frozen=True):
    id: int
    dag_id: str
    from_date: datetime
    to_date: datetime
    max_active_runs: int
    backwards: bool = False
    created_at: datetime | None = None
    """None until stored."""
    conf: dict[str, Any] = {}  # noqa: RUF012
    reprocess: str = "none"
    paused: bool = False
    """No further run of it starts."""
