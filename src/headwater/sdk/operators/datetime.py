"""Branching on whether the time lies in a range."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import Any

from headwater.sdk import timezone
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.operators.branch import BaseBranchOperator, Branches
from headwater.sdk.operators.weekday import date_of_run

Bound = datetime | time | None


class BranchDateTimeOperator(BaseBranchOperator):
    """Branches on whether now, or the run's logical date, lies within the bounds, both included.

    Bounds with no zone are in the DAG's. Times of day may span midnight.
    """

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        target_lower: Bound,
        target_upper: Bound,
        use_task_logical_date: bool = False,
        use_task_execution_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if target_lower is None and target_upper is None:
            raise AirflowException(f"Task {self.task_id!r} needs target_lower or target_upper.")
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.target_lower = target_lower
        self.target_upper = target_upper
        self.use_task_logical_date = use_task_logical_date or use_task_execution_date

    def choose_branch(self, context: Context) -> Branches:
        moment = date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        today = moment.astimezone(self.dag.timezone)
        days = [today]
        if isinstance(self.target_lower, time) and isinstance(self.target_upper, time):
            days.append(today - timedelta(days=1))
        if any(self._covers(day, moment) for day in days):
            return self.follow_task_ids_if_true
        return self.follow_task_ids_if_false

    def _covers(self, day: datetime, moment: datetime) -> bool:
        bounds = target_times_as_dates(day, self.target_lower, self.target_upper)
        lower, upper = (timezone.coerce_datetime(bound, self.dag.timezone) for bound in bounds)
        return (lower is None or lower <= moment) and (upper is None or moment <= upper)


def target_times_as_dates(
    base_date: datetime, lower: Bound, upper: Bound
) -> tuple[datetime | None, datetime | None]:
    """Times of day placed on `base_date`. An upper one before the lower one is on the next day."""
    start, end = (
        datetime.combine(base_date.date(), bound) if isinstance(bound, time) else bound
        for bound in (lower, upper)
    )
    is_daily = isinstance(lower, time) and isinstance(upper, time)
    if is_daily and start and end and end.time() < start.time():
        end += timedelta(days=1)
    return start, end
