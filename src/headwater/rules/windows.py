"""The members of a partition, and how many of them a roll-up waits for.

Authors use and subclass these classes, so their names and methods are Airflow's.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, ClassVar

from headwater.model.partitions import Period

_STEP_LENGTHS = {Period.HOUR: timedelta(minutes=1), Period.DAY: timedelta(hours=1)}
_STEP_COUNTS = {
    Period.HOUR: 60,
    Period.DAY: 24,
    Period.WEEK: 7,
    Period.QUARTER: 3,
    Period.YEAR: 12,
}


class Window:
    class Direction(StrEnum):
        BACKWARD = "backward"
        FORWARD = "forward"

    expected_decoded_type: ClassVar[type] = str
    direction = Direction.FORWARD

    def __init__(self, *, direction: Direction | str = Direction.FORWARD) -> None:
        self.direction = Window.Direction(direction)

    def to_upstream(self, decoded_downstream: Any) -> Iterable[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define to_upstream.")

    def serialize(self) -> dict[str, Any]:
        return {"direction": self.direction.value}


class PeriodWindow(Window):
    """The wall times of a period's steps, whatever the zone's clocks did."""

    expected_decoded_type: ClassVar[type] = datetime
    period: ClassVar[Period]

    def to_upstream(self, decoded_downstream: datetime) -> list[datetime]:
        start = decoded_downstream
        if self.period in (Period.MONTH, Period.QUARTER, Period.YEAR) and start.day != 1:
            raise ValueError(
                f"{type(self).__name__} starts on the first of a month, not on {start.date()}. "
                "Pair it with the StartOf mapper of the same period"
            )
        backward = self.direction is Window.Direction.BACKWARD
        count = _STEP_COUNTS.get(self.period) or abs(
            (_months_on(start, -1 if backward else 1) - start).days
        )
        return [self._step(start, n) for n in (range(1 - count, 1) if backward else range(count))]

    def _step(self, start: datetime, steps: int) -> datetime:
        if self.period in (Period.QUARTER, Period.YEAR):
            return _months_on(start, steps)
        return start + steps * _STEP_LENGTHS.get(self.period, timedelta(days=1))


def _months_on(first: datetime, months: int) -> datetime:
    years, month = divmod(first.month - 1 + months, 12)
    return first.replace(year=first.year + years, month=month + 1)


class HourWindow(PeriodWindow):
    period = Period.HOUR


class DayWindow(PeriodWindow):
    period = Period.DAY


class WeekWindow(PeriodWindow):
    period = Period.WEEK


class MonthWindow(PeriodWindow):
    period = Period.MONTH


class QuarterWindow(PeriodWindow):
    period = Period.QUARTER


class YearWindow(PeriodWindow):
    period = Period.YEAR


PERIOD_WINDOWS: dict[Period, type[PeriodWindow]] = {
    window.period: window
    for window in (HourWindow, DayWindow, WeekWindow, MonthWindow, QuarterWindow, YearWindow)
}


class SegmentWindow(Window):
    """A fixed set of keys, such as regions."""

    def __init__(self, segments: Iterable[str]) -> None:
        keys = [] if isinstance(segments, str) else list(segments)
        if not keys or not all(isinstance(key, str) and key for key in keys):
            raise ValueError(
                f"SegmentWindow needs a list of one or more non-empty strings, not {segments!r}."
            )
        self.segments = tuple(sorted(set(keys)))

    def to_upstream(self, decoded_downstream: Any) -> tuple[str, ...]:
        return self.segments


@dataclass(frozen=True)
class PartitionSatisfaction:
    satisfied: bool
    unreachable: bool = False
    unreachable_reason: str | None = None


class WaitPolicy:
    def is_satisfied(self, matched: int, expected: int) -> bool:
        raise NotImplementedError(f"{type(self).__name__} must define is_satisfied.")

    def is_unreachable(self, expected: int) -> bool:
        return not self.is_satisfied(expected, expected)

    def is_satisfied_by_keys(
        self, *, matched: Set[str], expected: Set[str]
    ) -> PartitionSatisfaction:
        if self.is_unreachable(len(expected)):
            reason = f"{self!r} cannot be met by a window of {len(expected)} keys"
            return PartitionSatisfaction(False, True, reason)
        return PartitionSatisfaction(self.is_satisfied(len(matched & expected), len(expected)))


@dataclass(frozen=True)
class WaitForAll(WaitPolicy):
    def is_satisfied(self, matched: int, expected: int) -> bool:
        return matched >= expected


@dataclass(frozen=True)
class MinimumCount(WaitPolicy):
    """Wait for `n` of the keys or, if `n` is negative, for all but so many."""

    n: int

    def __post_init__(self) -> None:
        if not isinstance(self.n, int) or self.n == 0:
            raise ValueError(
                f"MinimumCount needs a whole number other than 0, not {self.n!r}. "
                "Use WaitForAll() to wait for every key."
            )

    def is_satisfied(self, matched: int, expected: int) -> bool:
        return matched >= (self.n if self.n > 0 else expected + self.n)
