"""Timetables with no period: never, once, back to back, or on listed dates."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from headwater.model import timetables as data
from headwater.rules.clocks import describe_timetable
from headwater.sdk.timetables.base import BuiltInTimetable, instant
from headwater.sdk.timezone import convert_to_utc


class NullTimetable(BuiltInTimetable):
    description = "Only on request"
    periodic = False
    can_be_scheduled = False

    @property
    def summary(self) -> str:
        return "None"

    def as_data(self) -> None:
        return None


class PartitionedAtRuntime(NullTimetable):
    """Runs on request, and its tasks say which partitions they made."""

    partitioned_at_runtime = True

    @property
    def summary(self) -> str:
        return "PartitionedAtRuntime"


class OnceTimetable(BuiltInTimetable):
    description = "One run, at the start date"
    periodic = False

    @property
    def summary(self) -> str:
        return "@once"

    def as_data(self) -> data.Timetable:
        return data.Once()


class ContinuousTimetable(BuiltInTimetable):
    description = "A new run whenever the last has ended"
    periodic = False
    active_runs_limit = 1

    @property
    def summary(self) -> str:
        return "@continuous"

    def as_data(self) -> data.Timetable:
        return data.Continuous()


class EventsTimetable(BuiltInTimetable):
    """Runs at each listed date. They are put in order whatever `presorted` says.

    With `restrict_to_events`, a manual run is dated by the latest of them that has passed.
    """

    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        self.event_dates = [convert_to_utc(date) for date in sorted(set(map(instant, event_dates)))]
        self.restrict_to_events = restrict_to_events
        self.description = description or ""

    @property
    def summary(self) -> str:
        return describe_timetable(self.as_data())

    def as_data(self) -> data.Timetable:
        dates = tuple(sorted(set(map(instant, self.event_dates))))
        return data.ListedDates(dates, bool(self.restrict_to_events), self.description)

    def serialize(self) -> dict[str, Any]:
        return {
            "event_dates": [date.isoformat() for date in self.event_dates],
            "restrict_to_events": self.restrict_to_events,
            "description": self.description,
        }

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        dates = map(datetime.fromisoformat, data["event_dates"])
        return cls(dates, data["restrict_to_events"], description=data["description"])
