"""The interface of a timetable, as authors implement it."""

from datetime import datetime
from typing import Any, NamedTuple, Self

from pendulum import DateTime

from headwater.model import timetables as data
from headwater.model.base import utc
from headwater.model.definitions import Schedule
from headwater.rules import clocks
from headwater.rules.grids import Grid
from headwater.sdk import timezone
from headwater.sdk.assets import BaseAsset
from headwater.sdk.timezone import convert_to_utc


class DataInterval(NamedTuple):
    start: DateTime
    end: DateTime

    @classmethod
    def exact(cls, at: DateTime) -> "DataInterval":
        return cls(at, at)


class TimeRestriction(NamedTuple):
    """The DAG's start date, end date and catch-up. Both dates are inclusive."""

    earliest: DateTime | None
    latest: DateTime | None
    catchup: bool


class DagRunInfo(NamedTuple):
    run_after: DateTime
    data_interval: DataInterval | None
    partition_date: DateTime | None = None
    partition_key: str | None = None

    @classmethod
    def exact(cls, at: DateTime) -> "DagRunInfo":
        return cls(at, DataInterval(at, at))

    @classmethod
    def interval(cls, start: DateTime, end: DateTime) -> "DagRunInfo":
        return cls(end, DataInterval(start, end))

    @property
    def logical_date(self) -> DateTime | None:
        return self.data_interval.start if self.data_interval else None


class Timetable:
    """Subclass this and define `next_dagrun_info` and `infer_manual_data_interval`."""

    description: str = ""
    periodic: bool = True
    can_be_scheduled: bool = True
    active_runs_limit: int | None = None
    asset_condition: BaseAsset | None = None
    asset_triggered: bool = False
    asset_gated: bool = False
    partitioned: bool = False
    partitioned_at_runtime: bool = False

    @property
    def summary(self) -> str:
        return type(self).__name__

    @property
    def type_name(self) -> str:
        return type(self).__name__

    def validate(self) -> None:
        """Raise `AirflowTimetableInvalid` to keep the DAG from loading."""

    def serialize(self) -> dict[str, Any]:
        return {}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls()

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        raise NotImplementedError(f"{type(self).__name__} must define next_dagrun_info.")

    def next_dagrun_info_v2(
        self, *, last_dagrun_info: DagRunInfo | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last = None
        if last_dagrun_info:
            last = last_dagrun_info.data_interval or DataInterval.exact(last_dagrun_info.run_after)
        return self.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)

    def generate_run_id(self, *, run_type: str, **dates: Any) -> str:
        """`dates` has `logical_date`, `run_after` and `data_interval`."""
        date = dates.get("run_after") or dates["logical_date"]
        return f"{run_type}__{date.isoformat()}"


class BuiltInTimetable(Timetable):
    """One that has a form as data, and answers by the rules that the scheduler applies to that."""

    def as_data(self) -> data.Timetable | None:
        raise NotImplementedError

    def _grid(self) -> Grid | None:
        return None

    def infer_manual_data_interval(self, run_after: DateTime) -> DataInterval:
        schedule = Schedule(timetable=self.as_data())
        return data_interval_of(clocks.manual_interval(schedule, run_after, self._grid()))

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        schedule = Schedule(
            timetable=self.as_data(),
            start_date=instant(restriction.earliest) if restriction.earliest else None,
            end_date=instant(restriction.latest) if restriction.latest else None,
            catchup_clock=restriction.catchup,
        )
        interval = last_automated_data_interval
        last = tick_of(DagRunInfo.interval(interval.start, interval.end)) if interval else None
        tick = clocks.next_tick(schedule, last, timezone.utcnow(), self._grid())
        return info_of(tick) if tick else None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return (self.as_data(), self.asset_condition) == (other.as_data(), other.asset_condition)

    def __hash__(self) -> int:
        return hash(self.as_data())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.summary!r})"


def instant(value: datetime) -> datetime:
    """An author's date as records hold it. A naive one is in the default zone."""
    if not isinstance(value, datetime):
        raise TypeError(f"{value!r} is not a datetime. Give one such as datetime(2024, 3, 1).")
    return utc(value if value.tzinfo else timezone.make_aware(value))


def data_interval_of(interval: data.Interval) -> DataInterval:
    return DataInterval(convert_to_utc(interval.start), convert_to_utc(interval.end))


def interval_of(interval: DataInterval) -> data.Interval:
    start, end = map(instant, interval)
    if end < start:
        raise ValueError(f"The data interval from {start} to {end} ends before it starts.")
    return data.Interval(start, end)


def info_of(tick: data.Tick) -> DagRunInfo:
    interval = data_interval_of(tick.interval) if tick.interval else None
    partition_date = convert_to_utc(tick.partition_date)
    return DagRunInfo(convert_to_utc(tick.run_after), interval, partition_date, tick.partition_key)


def tick_of(info: DagRunInfo) -> data.Tick:
    interval = interval_of(info.data_interval) if info.data_interval else None
    return data.Tick(
        run_after=instant(info.run_after),
        logical_date=interval.start if interval else None,
        interval=interval,
        partition_key=info.partition_key,
        partition_date=instant(info.partition_date) if info.partition_date else None,
    )
