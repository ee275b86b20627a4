"""Clocks as data. Zones are IANA names, or fixed offsets written like `+05:30`."""

from datetime import datetime, timedelta

from headwater.model.base import Record, Variant


class Span(Record, frozen=True):
    """A `timedelta` or a `relativedelta`. It is always applied to UTC times."""

    exact: timedelta = timedelta()
    months: int = 0
    settings: tuple[tuple[str, int], ...] = ()
    """A `relativedelta`'s other arguments, such as `("day", 31)`."""
    weekday: tuple[int, int] | None = None
    """Then move to this day of the week (Monday is 0): its nth occurrence, on or back."""


class Once(Variant, frozen=True):
    pass


class Continuous(Variant, frozen=True):
    pass


class CronInterval(Variant, frozen=True):
    expression: str
    zone: str = "UTC"


class DeltaInterval(Variant, frozen=True):
    delta: Span


class CronTrigger(Variant, frozen=True):
    expressions: tuple[str, ...]
    zone: str = "UTC"
    interval: Span = Span()
    run_immediately: bool | timedelta = False


class DeltaTrigger(Variant, frozen=True):
    delta: Span
    interval: Span = Span()


class CronPartitions(Variant, frozen=True):
    """Each tick makes a run with a partition key in place of a logical date."""

    expression: str
    zone: str = "UTC"
    offset_ticks: int = 0
    """From a run's own tick to the one that names its partition."""
    key_format: str = "%Y-%m-%dT%H:%M:%S"
    run_immediately: bool | timedelta = False


class ListedDates(Variant, frozen=True):
    dates: tuple[datetime, ...]
    """In order, without repeats."""
    restrict_to_events: bool = False
    description: str = ""


class CustomTimetable(Variant, frozen=True):
    """An author's own class, which only a runner may ask."""

    classpath: str
    fingerprint: str = ""
    """Changes when its answers may have, so that a stored answer is asked for again."""
    summary: str = ""


Timetable = (
    Once
    | Continuous
    | CronInterval
    | DeltaInterval
    | CronTrigger
    | DeltaTrigger
    | CronPartitions
    | ListedDates
    | CustomTimetable
)


class Interval(Record, frozen=True):
    start: datetime
    end: datetime


class Tick(Record, frozen=True):
    """One run that a clock asks for."""

    run_after: datetime
    logical_date: datetime | None = None
    interval: Interval | None = None
    partition_key: str | None = None
    partition_date: datetime | None = None
    run_id: str | None = None
    """Set only by a custom timetable that names its own runs."""
