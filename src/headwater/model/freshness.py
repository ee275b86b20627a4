"""Whether an asset is on time, and the alerts that say when that changes."""

from datetime import datetime, timedelta
from enum import StrEnum

from headwater.model.base import Record
from headwater.model.options import AssetFunction, CronTime

FreshnessRule = timedelta | CronTime


class FreshnessState(StrEnum):
    FRESH = "fresh"
    LATE = "late"
    RECOVERED = "recovered"
    """On time again. Its next punctual event makes it fresh, which is no news."""


class Freshness(Record, frozen=True):
    rule: FreshnessRule
    began: datetime
    """When the asset was first given a rule."""
    state: FreshnessState
    since: datetime
    due_at: datetime
    """When it will be late without another event, or when it became so."""
    last_event_at: datetime | None = None


class FreshnessChange(Record, frozen=True):
    uri: str
    name: str
    state: FreshnessState
    at: datetime
    """When it happened, which after downtime is earlier than when it was noticed."""
    rule: FreshnessRule
    due_at: datetime
    """The deadline that was missed."""
    last_event_at: datetime | None = None
    held_up: tuple[str, ...] = ()
    """The DAGs whose conditions cannot be met without the asset, nearest first."""


class AlertState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


class Alert(Record, frozen=True):
    """One change, for one destination."""

    id: int
    change: FreshnessChange
    destination: str
    """A name that is safe to show: never the URL."""
    callback: AssetFunction | None = None
    state: AlertState = AlertState.PENDING
    attempts: int = 0
    next_attempt_at: datetime | None = None
    settled_at: datetime | None = None
    error: str | None = None
    """Of its latest attempt."""
