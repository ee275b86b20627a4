"""Stepping by a cron expression or a length of time, in the methods that subclasses override."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from dateutil.relativedelta import relativedelta, weekday
from pendulum import DateTime

from headwater.model.timetables import Span
from headwater.rules.grids import CRON_PRESETS, NEVER, CronGrid, DeltaGrid, Grid, check_cron
from headwater.sdk.exceptions import AirflowTimetableInvalid
from headwater.sdk.timetables.base import BuiltInTimetable, instant
from headwater.sdk.timezone import as_zone, convert_to_utc, utcnow, zone_name

Delta = timedelta | relativedelta

_SETTINGS = ("year", "month", "day", "hour", "minute", "second", "microsecond")
_SAMPLE_DATE = datetime(2001, 1, 1, tzinfo=UTC)


class _Stepping(BuiltInTimetable):
    def _own_grid(self) -> Grid:
        raise NotImplementedError

    def _grid(self) -> Grid:
        return _OverridableGrid(self)

    def _get_next(self, current: datetime) -> DateTime:
        return convert_to_utc(self._own_grid().after(instant(current)))

    def _get_prev(self, current: datetime) -> DateTime:
        return convert_to_utc(self._own_grid().before(instant(current)))

    def _align_to_next(self, current: datetime) -> DateTime:
        return convert_to_utc(self._own_grid().at_or_after(instant(current)))

    def _align_to_prev(self, current: datetime) -> DateTime:
        return convert_to_utc(self._own_grid().at_or_before(instant(current)))

    def _skip_to_latest(self, earliest: datetime | None) -> DateTime:
        first = instant(earliest) if earliest else None
        return convert_to_utc(self._own_grid().latest_start(instant(utcnow()), first))


class _OverridableGrid(Grid):
    """Takes the rules through a timetable's methods, so that a subclass's overrides count."""

    def __init__(self, timetable: _Stepping) -> None:
        self._timetable = timetable

    def after(self, moment: datetime) -> datetime:
        return instant(self._timetable._get_next(convert_to_utc(moment)))

    def before(self, moment: datetime) -> datetime:
        return instant(self._timetable._get_prev(convert_to_utc(moment)))

    def at_or_after(self, moment: datetime) -> datetime:
        return instant(self._timetable._align_to_next(convert_to_utc(moment)))

    def at_or_before(self, moment: datetime) -> datetime:
        return instant(self._timetable._align_to_prev(convert_to_utc(moment)))

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        return instant(self._timetable._skip_to_latest(convert_to_utc(earliest)))


class CronMixin(_Stepping):
    def __init__(self, cron: str, timezone: str | int | tzinfo) -> None:
        if not isinstance(cron, str):
            raise TypeError(f"{cron!r} is not a cron expression. Give one such as '30 6 * * *'.")
        self._expression = self.expression = CRON_PRESETS.get(cron, cron)
        self._timezone = self.timezone = as_zone(timezone)

    @property
    def summary(self) -> str:
        return ", ".join(self._expressions())

    def validate(self) -> None:
        try:
            for expression in self._expressions():
                check_cron(expression)
        except ValueError as error:
            raise AirflowTimetableInvalid(str(error)) from None

    def serialize(self) -> dict[str, Any]:
        return {"expression": self._expression, "timezone": zone_name(self._timezone)}

    def _expressions(self) -> tuple[str, ...]:
        return (self._expression,)

    def _own_grid(self) -> Grid:
        return CronGrid(self._expressions(), zone_name(self._timezone))

    def _align_to_next(self, current: datetime) -> DateTime:
        return self._get_next(instant(current) - timedelta.resolution)

    def _align_to_prev(self, current: datetime) -> DateTime:
        return self._get_prev(instant(current) + timedelta.resolution)


class DeltaMixin(_Stepping):
    def __init__(self, delta: Delta) -> None:
        span_of(delta)
        self._delta = self.delta = delta

    @property
    def summary(self) -> str:
        return str(self._delta)

    def validate(self) -> None:
        grid = self._own_grid()
        # A relativedelta that only sets fields can move a date once, and never again.
        if grid.after(grid.after(_SAMPLE_DATE)) >= NEVER:
            raise AirflowTimetableInvalid(
                f"The schedule {self._delta!r} does not keep moving forward. "
                "Give a positive length of time, or None for no schedule."
            )

    def serialize(self) -> dict[str, Any]:
        return {"delta": encode_delta(self._delta)}

    def _own_grid(self) -> Grid:
        return DeltaGrid(span_of(self._delta))


def span_of(delta: Delta) -> Span:
    if isinstance(delta, timedelta):
        return Span(timedelta(seconds=delta.total_seconds()))
    if not isinstance(delta, relativedelta):
        raise TypeError(f"{delta!r} is not a length of time. Give a timedelta or a relativedelta.")
    settings = [(name, value) for name in _SETTINGS if (value := getattr(delta, name)) is not None]
    if delta.leapdays:
        settings.append(("leapdays", delta.leapdays))
    exact = timedelta(delta.days, delta.seconds, delta.microseconds, 0, delta.minutes, delta.hours)
    day = (delta.weekday.weekday, delta.weekday.n or 1) if delta.weekday else None
    return Span(exact, 12 * delta.years + delta.months, tuple(settings), day)


def encode_delta(delta: Delta) -> float | dict[str, Any]:
    span = span_of(delta)
    seconds = span.exact.total_seconds()
    if isinstance(delta, timedelta):
        return seconds
    return {"seconds": seconds, "months": span.months, "weekday": span.weekday} | dict(
        span.settings
    )


def decode_delta(encoded: float | dict[str, Any]) -> Delta:
    if not isinstance(encoded, dict):
        return timedelta(seconds=encoded)
    day = encoded.get("weekday")
    return relativedelta(**{**encoded, "weekday": weekday(*day) if day else None})
