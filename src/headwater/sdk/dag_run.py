"""A run as task code sees it: `dag_run`, and an event's `source_dag_run`."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from headwater.model.base import utc
from headwater.model.queries import GetRuns, GetTaskInstances, GetTriggeringEvents
from headwater.model.runs import Run
from headwater.model.states import RunState, RunType
from headwater.sdk import channel
from headwater.sdk.gaps import OrmColumns

if TYPE_CHECKING:
    from headwater.sdk.task_instance import TaskInstance


def as_tuple(value: Any) -> tuple[Any, ...] | None:
    """One value or several as a filter. None matches any."""
    if value is None:
        return None
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def find_runs(
    dag_id: str, run_ids: Any = None, logical_dates: Any = None, states: Any = None
) -> list["DagRun"]:
    """Oldest first. An empty filter matches any."""
    query = GetRuns(
        dag_id,
        run_ids=as_tuple(run_ids) or None,
        logical_dates=tuple(map(utc, as_tuple(logical_dates) or ())) or None,
        states=tuple(map(RunState, as_tuple(states) or ())) or None,
        ascending=True,
    )
    return [DagRun(run) for run in channel.ask(query)]


class DagRun(metaclass=OrmColumns):
    def __init__(self, run: Run, dag: Any = None) -> None:
        self.record = run
        self.dag = dag
        self.id = run.id
        self.dag_id = run.dag_id
        self.run_id = run.run_id
        self.run_type = run.run_type
        self.state = run.state
        self.conf = run.conf
        self.logical_date = self.execution_date = run.logical_date
        self.data_interval_start = run.interval.start if run.interval else None
        self.data_interval_end = run.interval.end if run.interval else None
        self.run_after = run.run_after
        self.queued_at = run.queued_at
        self.start_date = run.start_date
        self.end_date = run.end_date
        self.partition_key = run.partition_key
        self.partition_date = run.partition_date
        self.data_date = run.data_date
        self.data_dates = list(run.data_dates)
        self.missing_assets = list(run.missing_assets)
        self.backfill_id = run.backfill_id
        self.clear_number = run.clear_number
        # Headwater keeps neither of these.
        self.note = self.triggering_user_name = None

    @property
    def external_trigger(self) -> bool:
        return self.run_type in (RunType.MANUAL, RunType.OPERATOR_TRIGGERED)

    @property
    def is_backfill(self) -> bool:
        return self.run_type is RunType.BACKFILL

    @property
    def duration(self) -> float | None:
        if self.start_date and self.end_date:
            return (self.end_date - self.start_date).total_seconds()
        return None

    @property
    def consumed_asset_events(self) -> list[Any]:
        from headwater.sdk.events import AssetEvent

        return [AssetEvent(event) for event in channel.ask(GetTriggeringEvents(self.id))]

    consumed_dataset_events = consumed_asset_events

    def get_state(self) -> RunState:
        return self.state

    def get_dag(self) -> Any:
        if self.dag is None:
            raise AttributeError(f"The DAG of run '{self.run_id}' is not loaded in this process.")
        return self.dag

    def instances(self, task_ids: Any = None) -> list["TaskInstance"]:
        """As they stand in the store now."""
        from headwater.sdk.task_instance import TaskInstance

        found = channel.ask(GetTaskInstances(self.id, as_tuple(task_ids)))
        tasks = self.dag.task_dict if self.dag else {}
        return [TaskInstance(self, each, tasks.get(each.task_id)) for each in found]

    def get_task_instances(self, state: Any = None) -> list["TaskInstance"]:
        wanted = as_tuple(state)
        return [each for each in self.instances() if not wanted or each.state in wanted]

    @property
    def task_instances(self) -> list["TaskInstance"]:
        return self.instances()

    def get_task_instance(self, task_id: str, *, map_index: int = -1) -> "TaskInstance | None":
        matches = [each for each in self.instances(task_id) if each.map_index == map_index]
        return max(matches, key=lambda each: each.iteration, default=None)

    def get_previous_dagrun(self, state: Any = None) -> "DagRun | None":
        return self.latest_before(self.record.order_date, state)

    def latest_before(self, moment: datetime, state: Any = None) -> "DagRun | None":
        states = None if state is None else (RunState(state),)
        # Two, in case the store counts `before` as inclusive and so gives this run too.
        found = channel.ask(GetRuns(self.dag_id, states=states, before=utc(moment), limit=2))
        earlier = [run for run in found if run.order_date < moment]
        return DagRun(earlier[0], self.dag) if earlier else None

    @classmethod
    def find(
        cls,
        dag_id: str | Iterable[str],
        run_id: Any = None,
        execution_date: Any = None,
        state: Any = None,
        *,
        logical_date: Any = None,
        external_trigger: bool | None = None,
        run_type: str | None = None,
        execution_start_date: datetime | None = None,
        execution_end_date: datetime | None = None,
    ) -> list["DagRun"]:
        return [
            run
            for each_id in as_tuple(dag_id) or ()
            for run in find_runs(each_id, run_id, logical_date or execution_date, state)
            if external_trigger in (None, run.external_trigger)
            and run_type in (None, run.run_type)
            and (execution_start_date is None or run.record.order_date >= execution_start_date)
            and (execution_end_date is None or run.record.order_date <= execution_end_date)
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DagRun) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id} [{self.state}]>"
