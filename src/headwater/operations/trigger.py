"""Starting a run on request."""

from datetime import datetime

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_CONF_BYTES
from headwater.model.queries import KnownDag, Triggered, TriggerRun
from headwater.model.runs import Run
from headwater.model.states import RunState, RunType
from headwater.model.timetables import CustomTimetable, Interval
from headwater.operations.clear import clear_run
from headwater.operations.lookup import runnable_dag
from headwater.rules.clocks import manual_interval
from headwater.rules.params import resolve_params
from headwater.rules.partitions import partition_date_of
from headwater.rules.payloads import check_name, checked_object
from headwater.rules.shapes import Shape
from headwater.scheduler.launching import launch_run
from headwater.store.database import Transaction
from headwater.store.kinship import note_parent
from headwater.store.nudges import Nudge, leave_nudge
from headwater.store.runs import find_run, get_run

_SCHEDULERS_OWN = (
    RunType.SCHEDULED,
    RunType.BACKFILL,
    RunType.DATASET_TRIGGERED,
    RunType.ASSET_TRIGGERED,
)


def trigger_run(tx: Transaction, request: TriggerRun, now: datetime) -> Triggered:
    """A run with the same id or logical date is left alone, unless the request says to reset it."""
    parent = get_run(tx, request.parent[0]) if request.parent else None
    triggered = _trigger(tx, request, now, quiet=parent is not None and parent.quiet)
    if request.parent and triggered.outcome != "exists":
        note_parent(tx, triggered.run.id, *request.parent)
    return triggered


def _trigger(tx: Transaction, request: TriggerRun, now: datetime, quiet: bool) -> Triggered:
    known = runnable_dag(tx, request.dag_id)
    checked_object(request.conf, "The conf", MAX_CONF_BYTES)
    draft = replace(_draft(known, request, now), quiet=quiet)
    check_name(draft.run_id, "The run id")
    if existing := find_run(tx, draft.dag_id, draft.run_id, draft.logical_date):
        if request.reset:
            return Triggered("reset", clear_run(tx, existing, now, quiet))
        return Triggered("exists", existing)
    _check_new_run_id(draft.run_id)
    resolve_params(known.definition.params, request.conf)
    run, _ = launch_run(tx, Shape(known.definition), draft)
    leave_nudge(tx, Nudge(run.dag_id, run.id))
    return Triggered("created", run)


def _draft(known: KnownDag, request: TriggerRun, now: datetime) -> Run:
    schedule = known.definition.schedule
    logical_date, run_after = request.logical_date, request.run_after or now
    if schedule.dated:
        logical_date = named_for = logical_date or run_after
    else:
        named_for = run_after
    return Run(
        id=0,
        dag_id=request.dag_id,
        run_id=f"manual__{named_for.isoformat()}" if request.run_id is None else request.run_id,
        run_type=RunType.OPERATOR_TRIGGERED
        if request.by_operator and not schedule.dated
        else RunType.MANUAL,
        state=RunState.QUEUED,
        version_id=known.dag.version_id,
        # No task runs before its logical date.
        run_after=max(run_after, logical_date or run_after),
        queued_at=now,
        logical_date=logical_date,
        interval=request.interval or (_interval(schedule, named_for) if logical_date else None),
        conf=request.conf,
        data_dates=request.data_dates,
        partition_key=request.partition_key,
        partition_date=_partition_date(schedule, request.partition_key),
    )


def _partition_date(schedule: Schedule, key: str | None) -> datetime | None:
    if key is None:
        return None
    check_name(key, "The partition key")
    try:
        return partition_date_of(schedule, key)
    except ValueError as error:
        raise InvalidError(
            f"The partition key {key!r} is not one of this DAG's: {error}. Write it as its "
            "timetable does."
        ) from None


def _interval(schedule: Schedule, moment: datetime) -> Interval | None:
    """The scheduler asks a custom timetable for its interval before it starts the run."""
    if isinstance(schedule.timetable, CustomTimetable):
        return None
    return manual_interval(schedule, moment)


def _check_new_run_id(run_id: str) -> None:
    if not run_id.isprintable():
        raise InvalidError(f"The run id {run_id!r} holds a control character. Remove it.")
    prefix, separator, _ = run_id.partition("__")
    if separator and prefix in _SCHEDULERS_OWN:
        raise InvalidError(
            f"Run ids that begin with '{prefix}__' belong to the scheduler. Choose another."
        )
