"""The id, type and dates of a run that the clock or events start."""

import hashlib
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.runs import Dag, Run
from headwater.model.states import RunState, RunType
from headwater.model.timetables import Interval, Tick
from headwater.rules.data_dates import inherited_dates
from headwater.rules.gathering import Batch


def _draft(dag: Dag, kind: RunType, label: str, run_after: datetime, now: datetime) -> Run:
    run_id = f"{kind.value}__{label}"
    return Run(
        0,
        dag.dag_id,
        run_id,
        kind,
        RunState.RUNNING,
        dag.version_id,
        run_after,
        now,
        start_date=now,
    )


def clock_run(dag: Dag, schedule: Schedule, tick: Tick, now: datetime) -> Run:
    label = (
        tick.logical_date if schedule.dated and tick.logical_date else tick.run_after
    ).isoformat()
    if tick.partition_key is not None:
        label = f"{label}__{tick.partition_key}"
    draft = _draft(dag, RunType.SCHEDULED, label, tick.run_after, now)
    return replace(
        draft,
        run_id=tick.run_id or draft.run_id,
        logical_date=tick.logical_date,
        interval=tick.interval,
        partition_key=tick.partition_key,
        partition_date=tick.partition_date,
    )


def event_run(dag: Dag, schedule: Schedule, batch: Batch, now: datetime, clashes: int = 0) -> Run:
    """`clashes` counts the drafts whose id or date was taken; each moves it by a microsecond."""
    moment = batch.newest + timedelta(microseconds=clashes)
    if schedule.dated:
        run = _draft(dag, RunType.DATASET_TRIGGERED, moment.isoformat(), moment, now)
        run = replace(run, logical_date=moment, interval=_span(batch))
    else:
        suffix = hashlib.sha256(repr([d.id for d in batch.deliveries[:1]]).encode()).hexdigest()[:8]
        run = _draft(dag, RunType.ASSET_TRIGGERED, f"{moment.isoformat()}_{suffix}", moment, now)
    route = batch.deliveries[0].route if batch.deliveries else None
    if schedule.partitioning is None or route is None:
        return run
    return replace(run, partition_key=route.key, partition_date=route.partition_date)


def with_inputs(draft: Run, schedule: Schedule, batch: Batch) -> Run:
    return replace(
        draft,
        data_dates=inherited_dates(batch.events),
        match_value=batch.key if schedule.gathering.match else None,
        missing_assets=batch.missing,
    )


def _span(batch: Batch) -> Interval:
    """From the source runs' earliest start to their latest end; else an event's own time."""
    intervals = [
        (event.source_run and event.source_run.interval)
        or Interval(event.timestamp, event.timestamp)
        for event in batch.events
    ]
    if not intervals:
        return Interval(batch.newest, batch.newest)
    return Interval(min(i.start for i in intervals), max(i.end for i in intervals))
