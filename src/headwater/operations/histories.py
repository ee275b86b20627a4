"""Looking back: events with their fates, an asset's days and numbers, and runs by tasks."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from headwater.model.base import Record
from headwater.model.events import Event, StoredAsset
from headwater.model.states import TaskState
from headwater.store import histories
from headwater.store.database import Transaction
from headwater.store.histories import DayCount

CALENDAR_WEEKS = 30
_EVENTS_PLOTTED = 90
_LARGEST_PLOTTED = 1e100

_S = TaskState
_MOST_TELLING_FIRST = (
    *(_S.FAILED, _S.UPSTREAM_FAILED, _S.UP_FOR_RETRY, _S.RUNNING, _S.QUEUED, _S.DEFERRED),
    *(_S.UP_FOR_RESCHEDULE, _S.SCHEDULED, _S.NONE, _S.SUCCESS, _S.SKIPPED, _S.REMOVED),
)


class Calendar(Record, frozen=True):
    first: date
    """A Monday."""
    last: date
    days: dict[date, DayCount]
    gaps: frozenset[date]
    has_earlier: bool
    has_later: bool


class Series(Record, frozen=True):
    key: str
    points: list[tuple[Event, float]]
    """Oldest first."""


def calendar_of(tx: Transaction, asset: StoredAsset, until: date | None) -> Calendar | None:
    """None if no event has a data date. It ends with the week of `until`, or of the newest."""
    if (span := histories.data_date_span(tx, asset.id)) is None:
        return None
    length = timedelta(weeks=CALENDAR_WEEKS)
    end = max(min(until or span[1], span[1], date.max - length), date.min + 2 * length)
    last = end + timedelta(days=6 - end.weekday())
    first = last - length + timedelta(days=1)
    days = histories.count_days(tx, asset.id, first, last)
    shown = (first + timedelta(days=n) for n in range(length.days))
    absent = [day for day in shown if span[0] < day < span[1] and day not in days]
    return Calendar(first, last, days, _gaps(sorted(days), absent), span[0] < first, span[1] > last)


def _gaps(made: Sequence[date], absent: Sequence[date]) -> frozenset[date]:
    """A weekly or monthly asset misses only its own days."""
    steps = [(later - earlier).days for earlier, later in pairwise(made)]
    if len(made) > 2 and len({day.day for day in made}) == 1:
        return frozenset(day for day in absent if day.day == made[0].day)
    if len(made) > 2 and all(step % 7 == 0 for step in steps):
        return frozenset(day for day in absent if day.weekday() == made[0].weekday())
    return frozenset(absent)


def numeric_series(tx: Transaction, asset: StoredAsset) -> list[Series]:
    """Each number that at least two of the newest events' extras have, the commonest first."""
    points: dict[str, list[tuple[Event, float]]] = {}
    for event in reversed(histories.events_before(tx, None, _EVENTS_PLOTTED, asset.id)):
        for key, value in _numbers(event.extra):
            points.setdefault(key, []).append((event, value))
    found = [Series(key, some) for key, some in points.items() if len(some) > 1]
    return sorted(found, key=lambda series: -len(series.points))


def _numbers(extra: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in extra.items():
        if isinstance(value, dict) and not prefix:
            yield from _numbers(value, f"{key}.")
        elif type(value) in (int, float) and abs(value) < _LARGEST_PLOTTED and math.isfinite(value):
            yield f"{prefix}{key}", float(value)


def telling_state(counts: Counter[TaskState]) -> TaskState:
    """The one state that stands for all the instances of a task."""
    return next((state for state in _MOST_TELLING_FIRST if counts[state]), TaskState.NONE)
