"""The sensor that waits for a day of the week."""

from typing import Any

from headwater.sdk import timezone
from headwater.sdk.context import Context
from headwater.sdk.operators.weekday import WeekDay, WeekDays, date_of_run
from headwater.sdk.sensors.base import BaseSensorOperator


class DayOfWeekSensor(BaseSensorOperator):
    """Waits until today in UTC, or the day of the run's logical date, is one of `week_day`."""

    def __init__(
        self,
        *,
        week_day: WeekDays,
        use_task_logical_date: bool = False,
        use_task_execution_day: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self.use_task_logical_date = use_task_logical_date or use_task_execution_day
        self._days = WeekDay.validate_week_day(week_day)

    def poke(self, context: Context) -> bool:
        moment = date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        day = WeekDay(moment.isoweekday())
        wanted = " or ".join(WeekDay(each).name.title() for each in sorted(self._days))
        self.log.info("Waiting for %s; the day is %s", wanted, day.name.title())
        return day in self._days
