"""Why a DAG is, or is not, running."""

from datetime import datetime

from headwater.model.base import Record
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


class Explanation(Record, frozen=True):
    dag_id: str
    code: str
    reason: str
    missing: tuple[str, ...]
    """The URIs that the condition still needs; a name, for an alias or an unknown asset."""
    pending: tuple[Arrived, ...]
    condition: str | None
    next_run_after: datetime | None
    runs: tuple[RunWait, ...]
    """Those that are queued or running."""
    notes: tuple[str, ...]
    """What lies behind the reason: load errors, the missing inputs' producers, dropped events."""
