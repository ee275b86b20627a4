"""Mappers whose keys are times: to the start of a period, and out to the steps of one."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import Any, ClassVar

from headwater.model.partitions import Period
from headwater.rules.mappers import PartitionMapper, check_pairing, checked_mappers, only_key
from headwater.rules.windows import DayWindow, HourWindow, Window
from headwater.rules.zones import instant_of, instants_of, zone_of


class PeriodMapper(PartitionMapper):
    """From a key that spells a time to the period, in `timezone`, that holds it."""

    expected_decoded_type: ClassVar[type] = datetime
    period: ClassVar[Period]
    default_output_format: str

    def __init__(
        self,
        *,
        timezone: str | tzinfo = "UTC",
        input_format: str = "%Y-%m-%dT%H:%M:%S",
        output_format: str | None = None,
        max_downstream_keys: int | None = None,
    ) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        self._timezone = self.timezone = (
            zone_of(timezone) if isinstance(timezone, str) else timezone
        )
        self.input_format = input_format
        self.output_format = output_format or self.default_output_format

    def to_downstream(self, key: str) -> str:
        return self.format(self.normalize(self._local(datetime.strptime(key, self.input_format))))

    def normalize(self, dt: datetime) -> datetime:
        """The start of the period that holds `dt`."""
        hour = dt.replace(minute=0, second=0, microsecond=0)
        if self.period is Period.HOUR:
            return hour
        day = hour.replace(hour=0, fold=0)
        if self.period in (Period.DAY, Period.WEEK):
            return day - timedelta(days=day.weekday() if self.period is Period.WEEK else 0)
        months = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}[self.period]
        return day.replace(month=day.month - (day.month - 1) % months, day=1)

    def format(self, dt: datetime) -> str:
        return dt.strftime(self.output_format)

    def decode_downstream(self, downstream_key: str) -> datetime:
        return datetime.strptime(downstream_key, self.output_format)

    def encode_upstream(self, decoded: datetime) -> str:
        return self._local(decoded).strftime(self.input_format)

    def respell(self, key: str) -> str:
        try:
            return self._local(datetime.strptime(key, self.input_format)).strftime(
                self.input_format
            )
        except ValueError:
            # A subclass may read its keys in a way of its own.
            return key

    def members(self, window: Window, downstream_key: str) -> Iterable[Any]:
        """The hours and minutes that really pass: a day has 23 or 25 when the clocks change."""
        start = self.decode_downstream(downstream_key)
        if not isinstance(window, HourWindow | DayWindow):
            return window.to_upstream(start)
        if start.tzinfo and isinstance(window, HourWindow):
            # The key's offset says which pass of a repeated hour it means.
            return window.to_upstream(start)
        walls = window.to_upstream(start.replace(tzinfo=None))
        return [self._local(i) for wall in walls for i in instants_of(wall, self.timezone)]

    def to_partition_date(self, downstream_key: str) -> datetime:
        return self._local(self.normalize(self.decode_downstream(downstream_key)))

    def _local(self, moment: datetime) -> datetime:
        instant = moment if moment.tzinfo else instant_of(moment, self.timezone)
        return instant.astimezone(self.timezone)


class StartOfHourMapper(PeriodMapper):
    period = Period.HOUR
    default_output_format = "%Y-%m-%dT%H"


class StartOfDayMapper(PeriodMapper):
    period = Period.DAY
    default_output_format = "%Y-%m-%d"


class StartOfWeekMapper(PeriodMapper):
    period = Period.WEEK
    default_output_format = "%Y-%m-%d (W%V)"

    def decode_downstream(self, downstream_key: str) -> datetime:
        if "%d" in self.output_format:
            # strptime refuses an ISO week beside a date, but reads and ignores a %W.
            return datetime.strptime(downstream_key, self.output_format.replace("%V", "%W"))
        return datetime.strptime(f"{downstream_key} 1", f"{self.output_format} %u")


class StartOfMonthMapper(PeriodMapper):
    period = Period.MONTH
    default_output_format = "%Y-%m"


class StartOfQuarterMapper(PeriodMapper):
    period = Period.QUARTER
    default_output_format = "%Y-Q{quarter}"

    def format(self, dt: datetime) -> str:
        return dt.strftime(self._format_for((dt.month + 2) // 3))

    def decode_downstream(self, downstream_key: str) -> datetime:
        if "{quarter}" not in self.output_format:
            return super().decode_downstream(downstream_key)
        for quarter in (1, 2, 3, 4):
            with suppress(ValueError):
                year = datetime.strptime(downstream_key, self._format_for(quarter))
                return year.replace(month=3 * quarter - 2, day=1)
        raise ValueError(f"{downstream_key!r} does not match format {self.output_format!r}")

    def _format_for(self, quarter: int) -> str:
        return self.output_format.replace("{quarter}", str(quarter))


class StartOfYearMapper(PeriodMapper):
    period = Period.YEAR
    default_output_format = "%Y"


PERIOD_MAPPERS: dict[Period, type[PeriodMapper]] = {
    Period.HOUR: StartOfHourMapper,
    Period.DAY: StartOfDayMapper,
    Period.WEEK: StartOfWeekMapper,
    Period.MONTH: StartOfMonthMapper,
    Period.QUARTER: StartOfQuarterMapper,
    Period.YEAR: StartOfYearMapper,
}

_STEP_MAPPERS: dict[Period | None, type[PeriodMapper]] = {
    Period.DAY: StartOfHourMapper,
    Period.WEEK: StartOfDayMapper,
    Period.MONTH: StartOfDayMapper,
    Period.QUARTER: StartOfMonthMapper,
    Period.YEAR: StartOfMonthMapper,
}


class FanOutMapper(PartitionMapper):
    """One key of the asset makes a run for each member of its window."""

    def __init__(
        self,
        *,
        upstream_mapper: PartitionMapper,
        window: Window,
        downstream_mapper: PartitionMapper | None = None,
        max_downstream_keys: int | None = None,
    ) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        check_pairing(upstream_mapper, window)
        if downstream_mapper is None:
            step_mapper = _STEP_MAPPERS.get(getattr(window, "period", None))
            if step_mapper is None:
                raise ValueError(
                    f"FanOutMapper cannot tell how to spell the keys of a {type(window).__name__}. "
                    "Give downstream_mapper=."
                )
            downstream_mapper = step_mapper()
        self.upstream_mapper = upstream_mapper
        self.window = window
        (self.downstream_mapper,) = checked_mappers(downstream_mapper)

    def to_downstream(self, key: str) -> list[str]:
        members = self.upstream_mapper.members(self.window, only_key(self.upstream_mapper, key))
        return list(dict.fromkeys(map(self._spell, members)))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        return self.downstream_mapper.to_partition_date(downstream_key)

    def _spell(self, member: object) -> str:
        if spell := getattr(self.downstream_mapper, "format", None):
            return str(spell(member))
        if isinstance(member, datetime):
            return member.replace(tzinfo=None).isoformat()
        return str(member)
