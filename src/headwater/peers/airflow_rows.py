"""The rows of Airflow's two REST APIs, and the records that they stand for here."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from headwater.model.base import Record, utc
from headwater.model.imports import TheirEvent
from headwater.model.runs import Pool, Run, TaskInstance
from headwater.model.states import RunState, RunType, TaskState
from headwater.model.timetables import Interval
from headwater.peers.protocol import sighted
from headwater.rules.crossings import Sighting

Moment = Annotated[datetime, msgspec.Meta(tz=True)]

_RUN_TYPES = {each.value: each for each in RunType}
_TASK_STATES = {each.value: each for each in TaskState}


def _utc(moment: datetime | None) -> datetime | None:
    return moment and utc(moment)


class DagRow(Record, frozen=True):
    dag_id: str
    is_paused: bool | None = None


class AssetRow(Record, frozen=True):
    id: int
    uri: str


class QueueRow(Record, frozen=True):
    created_at: Moment
    asset_id: int | None = None
    uri: str | None = None


class PoolRow(Record, frozen=True):
    name: str
    slots: int
    description: str | None = None
    include_deferred: bool | None = None

    def pool(self) -> Pool:
        return Pool(self.name, self.slots, self.description or "", bool(self.include_deferred))


class RunRow(Record, frozen=True):
    dag_id: str
    dag_run_id: str
    run_type: str
    state: RunState
    logical_date: Moment | None = None
    run_after: Moment | None = None
    queued_at: Moment | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    data_interval_start: Moment | None = None
    data_interval_end: Moment | None = None
    partition_key: str | None = None
    partition_date: Moment | None = None
    conf: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.run_after is None and self.logical_date is None:
            raise ValueError("A run has a date")

    def run(self) -> Run:
        kind = _RUN_TYPES.get(self.run_type, RunType.MANUAL)
        start, end = _utc(self.data_interval_start), _utc(self.data_interval_end)
        by_clock = kind in (RunType.SCHEDULED, RunType.BACKFILL)
        run_after = _utc(self.run_after or (end if by_clock else None) or self.logical_date)
        assert run_after is not None
        return Run(
            id=0,
            dag_id=self.dag_id,
            run_id=self.dag_run_id,
            run_type=kind,
            state=self.state,
            version_id=0,
            run_after=run_after,
            queued_at=_utc(self.queued_at or self.start_date) or run_after,
            logical_date=_utc(self.logical_date),
            interval=Interval(start, end) if start and end else None,
            partition_key=self.partition_key,
            partition_date=_utc(self.partition_date),
            conf=self.conf or {},
            start_date=_utc(self.start_date),
            end_date=_utc(self.end_date),
        )


class _LoopPlace(Record, frozen=True):
    iteration: int


class TaskRow(Record, frozen=True):
    task_id: str
    map_index: int = -1
    loop_iteration: _LoopPlace | None = None
    state: str | None = None
    try_number: int = 0
    max_tries: int = 0
    queued_when: Moment | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None

    def instance(self) -> TaskInstance:
        return TaskInstance(
            id=0,
            dag_run_id=0,
            task_id=self.task_id,
            map_index=self.map_index,
            iteration=self.loop_iteration.iteration if self.loop_iteration else 0,
            state=_TASK_STATES.get(self.state or "", TaskState.NONE),
            try_number=self.try_number,
            max_tries=self.max_tries,
            queued_at=_utc(self.queued_when),
            start_date=_utc(self.start_date),
            end_date=_utc(self.end_date),
        )


class EventRow(Sighting, frozen=True, kw_only=True):
    dataset_uri: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int | None = None
    created_dagruns: tuple[DagRow, ...] = ()

    def event(self) -> TheirEvent:
        dag_id, run_id = self.source_dag_id, self.source_run_id
        return TheirEvent(
            sighted(replace(self, uri=self.uri or self.dataset_uri)),
            utc(self.timestamp),
            (dag_id, run_id) if dag_id and run_id else None,
            self.source_task_id,
            -1 if self.source_map_index is None else self.source_map_index,
        )
