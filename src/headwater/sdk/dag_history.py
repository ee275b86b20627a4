"""What Airflow 2's tasks and templates ask a DAG about its runs and its clock."""

from datetime import datetime
from typing import Any

from headwater.model.queries import GetDag, GetRuns
from headwater.model.states import RunState, RunType
from headwater.sdk import channel, timezone
from headwater.sdk.dag_run import DagRun, find_runs
from headwater.sdk.gaps import ORM
from headwater.sdk.timetables.base import DataInterval, TimeRestriction

_NEED_THE_ORM = frozenset(
    {
        "clear",
        "create_dagrun",
        "get_task_instances",
        "run",
        "set_dag_runs_state",
        "set_task_instance_state",
        "sync_to_db",
    }
)
_CLOCK_RUNS = (RunType.SCHEDULED, RunType.BACKFILL, RunType.DATASET_TRIGGERED)


class DagHistory:
    """The part of `DAG` that looks beyond its own file."""

    dag_id: str

    @property
    def timetable(self) -> Any:
        raise NotImplementedError

    def get_dagrun(
        self, execution_date: datetime | None = None, run_id: str | None = None
    ) -> DagRun | None:
        if execution_date is None and run_id is None:
            raise TypeError("get_dagrun() needs an execution_date or a run_id.")
        return next(iter(find_runs(self.dag_id, run_id, execution_date)), None)

    def get_last_dagrun(self, include_externally_triggered: bool = False) -> DagRun | None:
        limit = 1 if include_externally_triggered else None
        for run in channel.ask(GetRuns(self.dag_id, limit=limit)):
            if include_externally_triggered or run.run_type in _CLOCK_RUNS:
                return DagRun(run, self)
        return None

    def get_latest_execution_date(self) -> datetime | None:
        latest = channel.ask(GetRuns(self.dag_id, limit=1))
        return timezone.coerce_datetime(latest[0].logical_date) if latest else None

    def get_active_runs(self) -> list[datetime | None]:
        """The logical dates of the runs that are under way."""
        return [run.logical_date for run in find_runs(self.dag_id, states=RunState.RUNNING)]

    def get_num_active_runs(self) -> int:
        return len(self.get_active_runs())

    def get_is_paused(self) -> bool | None:
        known = channel.ask(GetDag(self.dag_id))
        return known.dag.paused if known else None

    def following_schedule(self, dttm: datetime) -> datetime | None:
        """The first logical date that the clock gives after `dttm`."""
        moment = timezone.coerce_datetime(dttm)
        restriction = TimeRestriction(moment.add(microseconds=1), None, catchup=True)
        step = self.timetable.infer_manual_data_interval(run_after=moment)
        # A timedelta has no grid of its own: it counts from wherever the last interval ended.
        on_grid = step.end == moment
        info = self.timetable.next_dagrun_info(
            last_automated_data_interval=step if on_grid else None,
            restriction=TimeRestriction(None, None, True) if on_grid else restriction,
        )
        if info is None or info.data_interval is None:
            return None
        interval: DataInterval = info.data_interval
        start, end = interval
        return timezone.convert_to_utc(start if start > moment else end)

    def previous_schedule(self, dttm: datetime) -> datetime | None:
        """The last logical date that an interval schedule gives before `dttm`."""
        moment = timezone.coerce_datetime(dttm)
        interval: DataInterval = self.timetable.infer_manual_data_interval(run_after=moment)
        start, end = interval
        return None if start == end else timezone.convert_to_utc(end if end < moment else start)

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_THE_ORM:
            return lambda *args, **kwargs: ORM.refuse(f"DAG.{name}()")
        # Repeats the failed look-up, so that a property's own error is the one shown.
        return object.__getattribute__(self, name)
