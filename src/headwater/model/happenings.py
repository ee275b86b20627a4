"""What the scheduler announces after each commit, for live output."""

from datetime import datetime

from headwater.model.base import Variant
from headwater.model.events import Event
from headwater.model.findings import Finding, LoadError
from headwater.model.freshness import FreshnessChange
from headwater.model.runs import Run, TaskInstance


class FileChanged(Variant, frozen=True):
    at: datetime
    file: str
    dag_ids: tuple[str, ...] = ()
    errors: tuple[LoadError, ...] = ()
    findings: tuple[Finding, ...] = ()
    removed: bool = False


class RunStarted(Variant, frozen=True):
    at: datetime
    run: Run
    events: tuple[Event, ...] = ()


class RunEnded(Variant, frozen=True):
    at: datetime
    run: Run


class TaskStarted(Variant, frozen=True):
    at: datetime
    run: Run
    instance: TaskInstance
    hand_off_seconds: float | None = None
    """For the first task of a run that events started: the time since the newest of them."""


class TaskEnded(Variant, frozen=True):
    """An attempt ended: the instance is finished, or sleeps."""

    at: datetime
    run: Run
    instance: TaskInstance
    log_path: str | None = None


class EventRecorded(Variant, frozen=True):
    at: datetime
    event: Event
    delivered_to: tuple[str, ...] = ()
    dropped_for: tuple[tuple[str, str], ...] = ()
    """DAG ids, each with the reason."""


class FreshnessChanged(Variant, frozen=True):
    at: datetime
    change: FreshnessChange


class RoleChanged(Variant, frozen=True):
    """This scheduler has begun to lead, or to stand by for the one that is named."""

    at: datetime
    leads: bool
    leader_hostname: str | None = None
    leader_pid: int | None = None

    @property
    def message(self) -> str:
        if self.leads:
            return "This scheduler leads."
        return f"Standing by: process {self.leader_pid} on {self.leader_hostname} leads."


class Trouble(Variant, frozen=True):
    """Something that the operator should know, such as a store that cannot be reached."""

    at: datetime
    message: str


Happening = (
    FileChanged
    | RunStarted
    | RunEnded
    | TaskStarted
    | TaskEnded
    | EventRecorded
    | FreshnessChanged
    | RoleChanged
    | Trouble
)
