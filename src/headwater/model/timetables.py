"""Clocks as data. Zones are IANA names, or fixed offsets written like `+05:30`."""

from datetime import datetime, timedelta

from headwater.model.base import Record, Variant


class Span(Record, frozen=True):
    """A length of time whose months and days follow the calendar."""

    exact: timedelta = timedelta()
    months: int = 0
    days: int = 0


class Once(Variant, frozen=True):
    pass


class Continuous(Variant, frozen=True):
    pass


class CronInterval(Variant, frozen=True):
    expression: str
    zone: str = "UTC"


class DeltaInterval(Variant, frozen=True):
    delta: Span
    zone: str = "UTC"


class CronTrigger(Variant, frozen=True):
    expressions: tuple[str, ...]
    zone: str = "UTC"
    interval: Span = Span()
    run_immediately: bool | timedelta = False


class DeltaTrigger(Variant, frozen=True):
    delta: Span
    interval: Span = Span()
    zone: str = "UTC"


class ListedDates(Variant, frozen=True):
    dates: tuple[datetime, ...]
    restrict_to_events: bool = False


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
