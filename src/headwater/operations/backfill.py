"""Running a DAG for a range of past dates."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.errors import InvalidError
from headwater.model.jobs import AskTicks, JobReport
from headwater.model.queries import KnownDag
from headwater.model.runs import Backfill, Run
from headwater.model.states import RunState, RunType
from headwater.model.timetables import Continuous, CustomTimetable, Once, Tick
from headwater.operations.changes import apply_changes
from headwater.operations.clear import plan_whole_run
from headwater.operations.lookup import runnable_dag
from headwater.rules.catching_up import tick_date
from headwater.rules.clocks import ticks_between
from headwater.rules.params import resolve_params
from headwater.rules.shapes import Shape
from headwater.scheduler.launching import launch_run
from headwater.store.backfills import create_backfill
from headwater.store.database import Transaction
from headwater.store.listings import RunFilter, filter_runs
from headwater.store.nudges import Nudge, leave_nudge
from headwater.store.runs import find_run

MAX_BACKFILL_RUNS = 10_000

Reprocess = Literal["none", "failed", "completed"]


class BackfillRequest(Record, frozen=True):
    dag_id: str
    from_date: datetime
    to_date: datetime
    conf: dict[str, Any] | None = None
    max_active_runs: int | None = None
    """By default, the DAG's own limit."""
    backwards: bool = False
    reprocess: Reprocess = "none"
    """Which finished runs in the range run again."""
    quiet: bool = False
    """Its runs' events are recorded, and wake nobody."""


class BackfillStep(Record, frozen=True):
    action: Literal["create", "rerun", "keep"]
    run: Run
    """The run that exists, or the draft of a new one."""


def backfill_ticks(
    known: KnownDag, request: BackfillRequest, ask: Callable[[AskTicks], JobReport], now: datetime
) -> list[Tick]:
    """Those in the range whose time has come. `ask` may be slow: call this in no transaction."""
    _check(known.definition, request)
    schedule, earliest, latest = known.definition.schedule, request.from_date, request.to_date
    if isinstance(schedule.timetable, CustomTimetable):
        report = ask(AskTicks(request.dag_id, earliest=earliest, latest=min(latest, now)))
        if report.error:
            raise InvalidError(f"The timetable of DAG {request.dag_id!r} failed: {report.error}")
        ticks = iter(report.ticks)
    else:
        ticks = ticks_between(schedule, earliest, min(latest, now))
    due = [tick for tick in islice(ticks, MAX_BACKFILL_RUNS + 1) if tick.run_after <= now]
    if len(due) > MAX_BACKFILL_RUNS:
        raise InvalidError(
            f"That range holds more than {MAX_BACKFILL_RUNS:,} runs of DAG {request.dag_id!r}, "
            "the limit for one backfill. Split it."
        )
    if not due:
        raise InvalidError(
            f"DAG {request.dag_id!r} has no past run dated from {earliest.isoformat()} to "
            f"{latest.isoformat()}. A date with no time means its midnight; widen the range."
        )
    return due


def plan_backfill(
    tx: Transaction, request: BackfillRequest, ticks: Sequence[Tick], now: datetime
) -> list[BackfillStep]:
    known = runnable_dag(tx, request.dag_id)
    again = {
        "none": (),
        "failed": (RunState.FAILED,),
        "completed": (RunState.FAILED, RunState.SUCCESS),
    }[request.reprocess]
    steps = []
    for tick in reversed(ticks) if request.backwards else ticks:
        draft = _draft(known, tick, request, now)
        if (existing := _existing(tx, draft)) is None:
            steps.append(BackfillStep("create", draft))
        else:
            steps.append(BackfillStep("rerun" if existing.state in again else "keep", existing))
    return steps


def start_backfill(
    tx: Transaction, request: BackfillRequest, steps: Sequence[BackfillStep], now: datetime
) -> Backfill:
    """In the transaction that planned the steps."""
    definition = runnable_dag(tx, request.dag_id).definition
    limit = request.max_active_runs or definition.max_active_runs
    dates = request.from_date, request.to_date
    draft = Backfill(0, request.dag_id, *dates, limit, request.backwards)
    draft = replace(draft, conf=request.conf or {}, reprocess=request.reprocess)
    backfill = create_backfill(tx, draft, now)
    shape = Shape(definition)
    for step in steps:
        if step.action == "create":
            run, _ = launch_run(tx, shape, replace(step.run, backfill_id=backfill.id))
            leave_nudge(tx, Nudge(run.dag_id, run.id))
        elif step.action == "rerun":
            change = plan_whole_run(tx, step.run, now, request.quiet)
            conf = step.run.conf if request.conf is None else request.conf
            joined = replace(
                change.after, backfill_id=backfill.id, run_type=RunType.BACKFILL, conf=conf
            )
            apply_changes(tx, [replace(change, after=joined)])
    return backfill


def _check(definition: DagDefinition, request: BackfillRequest) -> None:
    dag_id = definition.dag_id
    if request.from_date > request.to_date:
        raise InvalidError("The range ends before it begins. Swap its dates.")
    if isinstance(definition.schedule.timetable, Once | Continuous | None):
        raise InvalidError(
            f"DAG {dag_id!r} has no repeating clock, so there are no dates to fill. "
            f"Run one date with `headwater dags trigger {dag_id} --logical-date DATE`."
        )
    if request.backwards and Shape(definition).looks_back:
        raise InvalidError(
            f"DAG {dag_id!r} has tasks that depend on the past, so it cannot run backwards."
        )
    resolve_params(definition.params, request.conf or {})


def _draft(known: KnownDag, tick: Tick, request: BackfillRequest, now: datetime) -> Run:
    named_for = tick_date(tick) if known.definition.schedule.dated else tick.run_after
    return Run(
        id=0,
        dag_id=request.dag_id,
        run_id=f"backfill__{named_for.isoformat()}",
        run_type=RunType.BACKFILL,
        state=RunState.QUEUED,
        version_id=known.dag.version_id,
        run_after=tick.run_after,
        queued_at=now,
        logical_date=tick.logical_date,
        interval=tick.interval,
        partition_key=tick.partition_key,
        partition_date=tick.partition_date,
        conf=request.conf or {},
        quiet=request.quiet,
    )


def _existing(tx: Transaction, draft: Run) -> Run | None:
    if draft.partition_key is not None:
        same_key = RunFilter(draft.dag_id, partition_key=draft.partition_key, limit=1)
        if found := filter_runs(tx, same_key):
            return found[0]
    return find_run(tx, draft.dag_id, draft.run_id, draft.logical_date)
