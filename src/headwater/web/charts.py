"""The geometry of timelines, the calendar and plots. Widths are per cent, so that they stretch."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta

from headwater.model.base import Record
from headwater.model.events import Event
from headwater.operations.histories import Calendar, Series
from headwater.rules.phrases import counted
from headwater.web.formats import duration

_MIN_BAR_PERCENT = 0.7
_CELL = 18


class TimeScale:
    def __init__(self, moments: Iterable[datetime | None], now: datetime) -> None:
        known = [moment for moment in moments if moment is not None] or [now]
        self._now, self._start = now, min(known)
        self._seconds = max((max(known) - self._start).total_seconds(), 0.001)

    def at(self, moment: datetime) -> float:
        share = (moment - self._start).total_seconds() / self._seconds
        return round(min(max(share, 0), 1) * (100 - _MIN_BAR_PERCENT), 2)

    def width(self, start: datetime, end: datetime | None) -> float:
        return round(max(self.at(end or self._now) - self.at(start), _MIN_BAR_PERCENT), 2)

    def label(self, percent: int) -> str:
        return f"+{duration(self._seconds * percent / 100)}" if percent else "0"


class DayCell(Record, frozen=True):
    day: date
    x: int
    y: int
    kind: str
    text: str


class Dot(Record, frozen=True):
    x: float
    y: float
    event: Event
    text: str


class Plot(Record, frozen=True):
    dots: list[Dot]
    line: str
    levels: list[tuple[int, str]]


def calendar_cells(calendar: Calendar) -> Iterator[DayCell]:
    """A column for each week."""
    for number in range((calendar.last - calendar.first).days + 1):
        day = calendar.first + timedelta(days=number)
        if made := calendar.days.get(day):
            kind = "warned" if made.warned else "made"
            text = counted(made.events, "event") + (", with a warning" if made.warned else "")
        else:
            kind, text = ("gap", "missing") if day in calendar.gaps else ("", "no event")
        yield DayCell(day, 32 + number // 7 * _CELL, 18 + number % 7 * _CELL, kind, text)


def plot_of(series: Series) -> Plot:
    """From zero, so that a fall looks as large as it is."""
    values = [value for _, value in series.points]
    low, high = min(0, *values), max(0, *values)
    high = high if high > low else low + 1
    last = len(values) - 1
    dots = [
        Dot(round(100 * n / last, 2), round(100 * (high - v) / (high - low), 2), e, f"{v:,.15g}")
        for n, (e, v) in enumerate(series.points)
    ]
    levels = [(y, _rough(high - (high - low) * y / 100)) for y in (0, 50, 100)]
    return Plot(dots, " ".join(f"{dot.x},{dot.y}" for dot in dots), levels)


def _rough(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < size * 999.5:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"
