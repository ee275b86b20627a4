"""What led to an event or a run, and what followed from it."""

from datetime import date, datetime
from typing import Literal

from headwater.model.base import Record


class TraceStep(Record, frozen=True):
    kind: Literal["event", "run", "delivery"]
    """A consumed delivery is shown as the run that took it; any other as a `delivery`."""
    at: datetime
    """When the event was recorded, the run queued or the delivery made."""
    depth: int = 0
    parent: int | None = None
    """The index, in the same list, of the step that it hangs from."""
    link: Literal["emitted", "consumed", "delivered", "triggered"] | None = None
    """What joins it to that step, whichever of the two came first."""
    dag_id: str | None = None
    """Of an event, its source; None if it came from outside."""
    run_id: str | None = None
    task_id: str | None = None
    """The task that emitted the event, or that did the triggering."""
    state: str | None = None
    reason: str | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    event_id: int | None = None
    uri: str | None = None
    data_dates: tuple[date, ...] = ()
    partition_key: str | None = None
    repeated: bool = False
    """It is listed earlier too, and what hangs from it only there."""


class Trace(Record, frozen=True):
    """Two trees, each listed depth first. Both begin with the subject."""

    upstream: tuple[TraceStep, ...]
    downstream: tuple[TraceStep, ...]
    truncated: bool = False
