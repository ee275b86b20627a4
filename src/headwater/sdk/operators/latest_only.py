"""Skipping downstream tasks in runs that are only catching up."""

from typing import Any

from headwater.model.states import RunType
from headwater.sdk import timezone
from headwater.sdk.context import Context
from headwater.sdk.operators.branch import BaseBranchOperator, Branches
from headwater.sdk.timetables.base import DataInterval, TimeRestriction


class LatestOnlyOperator(BaseBranchOperator):
    """Skips its direct downstream tasks in a clock or backfill run whose successor is due."""

    def choose_branch(self, context: Context) -> Branches:
        if self._is_superseded(context["dag_run"], context["dag"].timetable):
            self.log.info("A later run is due, so the downstream tasks are skipped.")
            return []
        return sorted(context["task"].downstream_task_ids)

    def _is_superseded(self, run: Any, timetable: Any) -> bool:
        if run.run_type not in (RunType.SCHEDULED, RunType.BACKFILL):
            return False
        date = run.logical_date or run.run_after
        interval = DataInterval(
            timezone.convert_to_utc(run.data_interval_start or date),
            timezone.convert_to_utc(run.data_interval_end or date),
        )
        following = timetable.next_dagrun_info(
            last_automated_data_interval=interval,
            restriction=TimeRestriction(earliest=interval.start, latest=None, catchup=True),
        )
        return following is not None and bool(following.run_after < timezone.utcnow())
