"""Timetables that repeat: at instants (triggers), or at the end of each interval."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from typing import Any, Self

from headwater.model import timetables as data
from headwater.model.definitions import Schedule
from headwater.rules.clocks import ticks_between
from headwater.rules.grids import CRON_PRESETS
from headwater.sdk.timetables.base import DagRunInfo, info_of
from headwater.sdk.timetables.steps import (
    CronMixin,
    Delta,
    DeltaMixin,
    decode_delta,
    encode_delta,
    span_of,
)
from headwater.sdk.timezone import zone_name

_NO_TIME = timedelta()


class CronDataIntervalTimetable(CronMixin):
    """Runs at each tick, for the time since the tick before."""

    def as_data(self) -> data.Timetable:
        return data.CronInterval(self._expression, zone_name(self._timezone))

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(data["expression"], data["timezone"])


class DeltaDataIntervalTimetable(DeltaMixin):
    """Runs each time `delta` has passed, for that time."""

    def as_data(self) -> data.Timetable:
        return data.DeltaInterval(span_of(self._delta))

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(decode_delta(data["delta"]))


class DeltaTriggerTimetable(DeltaMixin):
    """Runs every `delta`, for the `interval` before."""

    def __init__(self, delta: Delta, *, interval: Delta = _NO_TIME) -> None:
        super().__init__(delta)
        self._interval = self.interval = _checked_interval(interval)

    def as_data(self) -> data.Timetable:
        return data.DeltaTrigger(span_of(self._delta), span_of(self._interval))

    def serialize(self) -> dict[str, Any]:
        return {**super().serialize(), "interval": encode_delta(self._interval)}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(decode_delta(data["delta"]), interval=decode_delta(data["interval"]))


class CronTriggerTimetable(CronMixin):
    """Runs at each tick, for the `interval` before it.

    `run_immediately` decides whether a new DAG with no start date runs the tick just past: always,
    if it is no older than a `timedelta`, or by default if it is very recent.
    """

    def __init__(
        self,
        cron: str,
        timezone: str | int | tzinfo,
        *,
        interval: Delta = _NO_TIME,
        run_immediately: bool | timedelta | None = None,
    ) -> None:
        super().__init__(cron, timezone)
        if not isinstance(run_immediately, bool | timedelta | None):
            raise TypeError(f"run_immediately is {run_immediately!r}. Give a bool or a timedelta.")
        self._interval = self.interval = _checked_interval(interval)
        self._run_immediately = self.run_immediately = run_immediately or False
        if isinstance(run_immediately, timedelta):
            self._run_immediately = self.run_immediately = span_of(run_immediately).exact
        self.limits_first_run = run_immediately not in (None, True)

    def as_data(self) -> data.Timetable:
        zone, interval = zone_name(self._timezone), span_of(self._interval)
        return data.CronTrigger(self._expressions(), zone, interval, self._run_immediately)

    def serialize(self) -> dict[str, Any]:
        grace = self._run_immediately
        return {
            **super().serialize(),
            "interval": encode_delta(self._interval),
            "run_immediately": grace if isinstance(grace, bool) else grace.total_seconds(),
        }

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(data["expression"], interval=decode_delta(data["interval"]), **_shared(data))


class MultipleCronTriggerTimetable(CronTriggerTimetable):
    """Runs at the ticks of any of several expressions, once where they coincide."""

    def __init__(
        self,
        *crons: str,
        timezone: str | int | tzinfo,
        interval: Delta = _NO_TIME,
        run_immediately: bool | timedelta | None = None,
    ) -> None:
        if not crons or not all(isinstance(cron, str) for cron in crons):
            raise ValueError(
                "MultipleCronTriggerTimetable needs one or more cron expressions, as separate "
                f"arguments, not {crons!r}."
            )
        super().__init__(crons[0], timezone, interval=interval, run_immediately=run_immediately)
        self._crons = tuple(CRON_PRESETS.get(cron, cron) for cron in crons)

    def _expressions(self) -> tuple[str, ...]:
        return self._crons

    def serialize(self) -> dict[str, Any]:
        return {**super().serialize(), "expressions": list(self._crons)}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(*data["expressions"], interval=decode_delta(data["interval"]), **_shared(data))


class CronPartitionTimetable(CronTriggerTimetable):
    """Runs at each tick, for the partition of the tick `run_offset` ticks away."""

    partitioned = True

    def __init__(
        self,
        cron: str,
        *,
        timezone: str | int | tzinfo,
        run_offset: int | None = None,
        run_immediately: bool | timedelta | None = None,
        key_format: str = "%Y-%m-%dT%H:%M:%S",
    ) -> None:
        super().__init__(cron, timezone, run_immediately=run_immediately)
        if not isinstance(run_offset, int | None):
            raise ValueError(
                f"run_offset is {run_offset!r}. Give a number of ticks: -1 is the tick before."
            )
        if not isinstance(key_format, str) or not key_format.strip():
            raise ValueError(f"key_format is {key_format!r}. Give a format such as '%Y-%m-%d'.")
        self._run_offset = self.run_offset = run_offset or 0
        self._key_format = self.key_format = key_format

    def as_data(self) -> data.Timetable:
        return data.CronPartitions(
            self._expression,
            zone_name(self._timezone),
            self._run_offset,
            self._key_format,
            self._run_immediately,
        )

    def iter_partition_dagrun_infos(
        self, *, earliest: datetime, latest: datetime
    ) -> Iterator[DagRunInfo]:
        """A run for each partition whose date is in the range."""
        return map(info_of, ticks_between(Schedule(timetable=self.as_data()), earliest, latest))

    def serialize(self) -> dict[str, Any]:
        own = {"run_offset": self._run_offset, "key_format": self._key_format}
        return super().serialize() | own

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        own = {"run_offset": data["run_offset"], "key_format": data["key_format"]}
        return cls(data["expression"], **own, **_shared(data))


def _checked_interval(interval: Delta) -> Delta:
    span = span_of(interval)
    if span.exact + timedelta(days=28 * span.months) < _NO_TIME:
        raise ValueError(f"The interval {interval!r} is negative. It reaches back from each tick.")
    return interval


def _shared(serialized: dict[str, Any]) -> dict[str, Any]:
    grace = serialized.get("run_immediately", False)
    return {
        "timezone": serialized["timezone"],
        "run_immediately": grace if isinstance(grace, bool) else timedelta(seconds=grace),
    }
