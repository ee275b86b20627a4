"""Headwater's own options on a consumer and on an asset, however they were given."""

from datetime import timedelta

from headwater.model.base import Record

DATA_DATE = "data_date"
VERSION = "version"
EXTRA_PREFIX = "extra."


class CronTime(Record, frozen=True):
    expression: str
    zone: str = "UTC"


class DagOptions(Record, frozen=True):
    """A DAG's options as they were given, before they meet its schedule. None is not given."""

    match: str | None = None
    expire_after: timedelta | None = None
    batch: bool | None = None
    debounce: timedelta | None = None
    max_wait: timedelta | None = None
    max_events: int | None = None
    wait_until: timedelta | CronTime | None = None
    count_skips: bool | None = None
    on_pause: str | None = None
    data_date_offset: timedelta | None = None


class Gathering(Record, frozen=True):
    """How a consumer's events are gathered into runs. The defaults are Airflow's behaviour."""

    match: str | None = None
    """`data_date` or `extra.<key>`: the condition is judged for each value on its own."""
    expire_after: timedelta | None = None
    debounce: timedelta | None = None
    max_wait: timedelta | None = None
    """The longest that `debounce` holds a run whose condition is met."""
    max_events: int | None = None
    wait_until: timedelta | CronTime | None = None
    count_skips: bool = False
    keep_on_pause: bool = False


class Bound(Record, frozen=True):
    """Limits on a number in an event's extra."""

    key: str
    minimum: float | None = None
    maximum: float | None = None
    blocking: bool = True


class AssetFunction(Record, frozen=True):
    """A check or a callback that an author put on an asset."""

    name: str
    origin: str
    """Tells it from the asset's other functions, the same way in every process."""
    blocking: bool = True
    files: tuple[str, ...] = ()
    """The DAG files whose import declares it. Known only in a stored policy."""


class AssetPolicy(Record, frozen=True):
    freshness: timedelta | CronTime | None = None
    """The longest age, or the times by which there must be a new event."""
    bounds: tuple[Bound, ...] = ()
    external: bool = False
    """It is posted from outside, so no task need make it."""
    from_extra: tuple[str, ...] = ()
    """Which of `data_date` and `version` an event takes from the same keys of its extra."""
    checks: tuple[AssetFunction, ...] = ()
    alerts: tuple[str, ...] | None = None
    """Apprise URLs, in the place of the setting's. In a stored policy, only their labels."""
    on_alert: tuple[AssetFunction, ...] = ()
