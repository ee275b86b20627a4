"""What a deferred task waits for. Only a `TriggerWait` needs the trigger process."""

from datetime import datetime

from headwater.model.assets import TriggerCall
from headwater.model.base import Record, Variant


class TimeWait(Variant, frozen=True):
    until: datetime


class DagWait(Variant, frozen=True):
    """Runs of another DAG, or tasks in them, reaching given states."""

    dag_id: str
    logical_dates: tuple[datetime, ...] = ()
    run_ids: tuple[str, ...] = ()
    task_ids: tuple[str, ...] = ()
    group_id: str | None = None
    allowed_states: tuple[str, ...] = ("success",)
    failed_states: tuple[str, ...] = ()
    skipped_states: tuple[str, ...] = ()


class TriggerWait(Variant, frozen=True):
    trigger: TriggerCall


Wait = TimeWait | DagWait | TriggerWait


class WaitVerdict(Record, frozen=True):
    """Where a `DagWait` stands."""

    outcome: str
    """`waiting`, `allowed`, `failed` or `skipped`."""
    reason: str


class Deferral(Record, frozen=True):
    """How a sleeping task carries on, and, once it has been woken, with what."""

    wait: Wait | None = None
    """None for a sensor that is rescheduled."""
    method: str = "execute"
    kwargs: str = "{}"
    """JSON text in the SDK's value encoding."""
    payload: str | None = None
    """Likewise: a trigger's event."""
    verdict: WaitVerdict | None = None
    error: str | None = None
    """The trigger failed."""
    timed_out: bool = False
    count: int = 1
    """How often this try has slept."""
