"""Days of the week, and branching on them."""

import enum
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from headwater.sdk import timezone
from headwater.sdk.context import Context
from headwater.sdk.operators.branch import BaseBranchOperator, Branches


class WeekDay(enum.IntEnum):
    """Numbered as `datetime.isoweekday` does."""

    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7

    @classmethod
    def get_weekday_number(cls, week_day_str: str) -> "WeekDay":
        if (day := cls.__members__.get(week_day_str.upper())) is None:
            raise AttributeError(f"{week_day_str!r} is not a day. Write one in full, as 'Monday'.")
        return day

    @classmethod
    def convert(cls, day: "str | WeekDay") -> int:
        if not isinstance(day, str | WeekDay):
            raise TypeError(f"{day!r} is not a day. Give a WeekDay, or a name such as 'Monday'.")
        return day if isinstance(day, WeekDay) else cls.get_weekday_number(day)

    @classmethod
    def validate_week_day(cls, week_day: "WeekDays") -> set[int]:
        if isinstance(week_day, str) or not isinstance(week_day, Iterable):
            return {cls.convert(week_day)}
        return {cls.convert(day) for day in week_day}


WeekDays = str | WeekDay | Iterable[str | WeekDay]


class BranchDayOfWeekOperator(BaseBranchOperator):
    """Branches on today in the DAG's zone, or on the day of the run's logical date."""

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        week_day: WeekDays,
        use_task_logical_date: bool = False,
        use_task_execution_day: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.week_day = week_day
        self.use_task_logical_date = use_task_logical_date or use_task_execution_day
        self._days = WeekDay.validate_week_day(week_day)

    def choose_branch(self, context: Context) -> Branches:
        if self.use_task_logical_date:
            moment = date_of_run(context)
        else:
            moment = timezone.utcnow().astimezone(self.dag.timezone)
        if moment.isoweekday() in self._days:
            return self.follow_task_ids_if_true
        return self.follow_task_ids_if_false


def date_of_run(context: Context) -> datetime:
    """The logical date, or the `run_after` of a run that has none."""
    date: datetime = context.get("logical_date") or context["dag_run"].run_after
    return date
