"""Why a DAG, a run, a task or an asset is where it is."""

from datetime import datetime
from typing import Literal

from headwater.model.base import Record
from headwater.model.metrics import SchedulerStatus
from headwater.model.states import RunState, TaskState


class TaskWait(Record, frozen=True):
    task_id: str
    map_index: int
    state: TaskState
    code: str
    reason: str


class RunWait(Record, frozen=True):
    run_id: str
    state: RunState
    reason: str
    tasks: tuple[TaskWait, ...]
    """Its unfinished task instances, those nearest the cause first."""


class Arrived(Record, frozen=True):
    """Events of one asset that no run has taken yet."""

    uri: str
    count: int
    oldest: datetime
    newest: datetime


class Verdict(Record, frozen=True):
    """A node of a condition's tree."""

    kind: Literal["all", "any", "asset", "alias"]
    met: bool
    uri: str | None = None
    """Of a leaf. A name, for an alias or an unknown asset."""
    state: Literal["arrived", "carried", "nothing_new", "incomplete", "missing"] | None = None
    """Of a leaf. `carried` is from an earlier run of the value; `incomplete` lacks some keys."""
    newest: datetime | None = None
    parts: tuple["Verdict", ...] = ()


class InputGroup(Record, frozen=True):
    """The condition as it stands for one matched value or partition, or else for the DAG."""

    value: str | None
    verdict: Verdict
    goes_at: datetime | None = None
    """When a deadline or the end of a debounce starts its run, if nothing more comes."""


class Cause(Record, frozen=True):
    """One link of a chain. Chains are listed depth first, as they can be too long to nest."""

    code: str
    text: str
    """A clause that names its subject, so that it can be shown alone."""
    depth: int = 0
    """It explains the nearest cause before it whose depth is one less."""
    is_root: bool = False
    """Nothing further explains it."""
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int = -1
    try_number: int | None = None
    uri: str | None = None
    value: str | None = None
    """The data date, matched value or partition key that is waited for."""
    event_id: int | None = None
    at: datetime | None = None
    log: str | None = None
    fix: str | None = None


class Explanation(Record, frozen=True):
    dag_id: str | None
    """None only for an asset."""
    code: str
    reason: str
    missing: tuple[str, ...] = ()
    """The URIs that the condition still needs; a name, for an alias or an unknown asset."""
    pending: tuple[Arrived, ...] = ()
    condition: str | None = None
    next_run_after: datetime | None = None
    runs: tuple[RunWait, ...] = ()
    """Those that are queued or running."""
    notes: tuple[str, ...] = ()
    """What else is worth knowing, such as dropped events."""
    groups: tuple[InputGroup, ...] = ()
    """Oldest first."""
    causes: tuple[Cause, ...] = ()
    schedulers: tuple[SchedulerStatus, ...] = ()
    """Of a DAG, on PostgreSQL: the leader, then the standbys."""
    root_cause: Cause | None = None
    """The first root that will not pass by itself, or else the first root."""
    run_id: str | None = None
    task_id: str | None = None
    uri: str | None = None
