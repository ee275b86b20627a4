"""What a task would report, worked out from its definition and the cues instead of its code."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from msgspec.structs import replace

from headwater.model.assets import AssetDefinition, ByAlias
from headwater.model.cues import Cue
from headwater.model.definitions import (
    DagDefinition,
    Schedule,
    SensorLink,
    TaskDefinition,
    TriggerLink,
)
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome, RunTask, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.partitions import CustomMapper
from headwater.model.runs import Run
from headwater.model.timetables import Continuous, CustomTimetable
from headwater.model.waits import DagWait, Deferral
from headwater.rules.clocks import ticks_between


def fits(cue: Cue, dag_id: str, task_id: str) -> bool:
    return fnmatchcase(dag_id, cue.pattern) or fnmatchcase(f"{dag_id}.{task_id}", cue.pattern)


def cue_for(cues: Sequence[Cue], job: RunTask, task_time: timedelta, task: TaskDefinition) -> Cue:
    run = job.run
    day = run.data_date or (run.start_date or run.run_after).date()
    merged = Cue("", takes=timedelta() if task.link or task.inert else task_time)
    for cue in cues:
        if cue.on in (None, day) and fits(cue, run.dag_id, task.task_id):
            lapsed = cue.tries is not None and job.instance.try_number > cue.tries
            said = {
                "takes": cue.takes,
                "outcome": None if lapsed else cue.outcome,
                "extra": cue.extra,
                "version": cue.version,
            }
            merged = replace(merged, **{k: v for k, v in said.items() if v is not None})
    return merged


def act(
    job: RunTask, task: TaskDefinition, cue: Cue, now: datetime
) -> tuple[timedelta, TaskReport]:
    """How long the attempt takes, and how it ends."""
    if job.deferral is not None:
        return timedelta(), _woken(job, task, cue, job.deferral)
    takes = cue.takes or timedelta()
    if task.execution_timeout is not None and takes > task.execution_timeout:
        return task.execution_timeout, TaskReport(
            Outcome.FAILED, "It passed its execution_timeout."
        )
    if cue.outcome in (Outcome.FAILED, Outcome.SKIPPED):
        return takes, TaskReport(cue.outcome, "As the simulation was told.")
    if isinstance(task.link, SensorLink) and task.link.delta is not None:
        wait = replace(task.link.wait, logical_dates=(job.run.order_date - task.link.delta,))
        deferral, until = Deferral(wait), now + takes + task.link.timeout
        return takes, TaskReport(Outcome.DEFERRED, deferral=deferral, wake_at=until)
    return takes, _success(job.run, task, cue)


def was_due_before(schedule: Schedule, logical_date: datetime, start: datetime) -> bool:
    """Whether the DAG's clock has a run for this date, which fell due before the play began."""
    if isinstance(schedule.timetable, Continuous | None):
        return False
    return any(t.run_after < start for t in ticks_between(schedule, logical_date, logical_date))


def after_triggering(link: TriggerLink, child: Run, success: TaskReport) -> TaskReport:
    if not link.waits:
        return success
    wait = DagWait(child.dag_id, run_ids=(child.run_id,), failed_states=("failed",))
    return TaskReport(Outcome.DEFERRED, deferral=Deferral(wait))


def _woken(job: RunTask, task: TaskDefinition, cue: Cue, deferral: Deferral) -> TaskReport:
    verdict = deferral.verdict
    if verdict is not None and verdict.outcome == "allowed":
        return _success(job.run, task, cue)
    soft = isinstance(task.link, SensorLink) and task.link.soft_fail
    skips = soft or (verdict is not None and verdict.outcome == "skipped")
    reason = "The sensor timed out." if verdict is None else verdict.reason
    outcome = Outcome.SKIPPED if skips else Outcome.FAILED
    return TaskReport(outcome, reason, may_retry=verdict is not None)


def _success(run: Run, task: TaskDefinition, cue: Cue) -> TaskReport:
    events = tuple(
        NewEvent(
            outlet,
            extra=cue.extra or {},
            version=cue.version,
            partition_key=run.partition_key,
            partition_date=run.partition_date,
        )
        for outlet in dict.fromkeys(task.outlets)
        if not isinstance(outlet, ByAlias)
    )
    return TaskReport(Outcome.SUCCESS, events=events, result_length=1)


def for_the_stage(load: FileLoad) -> FileLoad:
    """Without all that needs the author's code, and paused until the simulation is set up."""
    unused = tuple(map(_staged_asset, load.unused_assets))
    return replace(load, dags=tuple(map(_staged_dag, load.dags)), unused_assets=unused)


def _staged_asset(asset: AssetDefinition) -> AssetDefinition:
    """No code fills in an extra, so no bound could hold."""
    return replace(asset, watchers=(), policy=replace(asset.policy, bounds=()))


def _staged_dag(definition: DagDefinition) -> DagDefinition:
    schedule = definition.schedule
    if isinstance(schedule.timetable, CustomTimetable):
        schedule = replace(schedule, timetable=None)
    if _has_custom_mapper(definition):
        schedule = replace(schedule, condition=None, partitioning=None)
    return replace(
        definition,
        schedule=schedule,
        assets=tuple(map(_staged_asset, definition.assets)),
        tasks=tuple(replace(task, reports_failure=False) for task in definition.tasks),
        deadlines=(),
        has_success_callback=False,
        has_failure_callback=False,
        paused_upon_creation=True,
    )


def _has_custom_mapper(definition: DagDefinition) -> bool:
    partitioning = definition.schedule.partitioning
    if partitioning is None:
        return False
    mappers = (partitioning.default, *(mapper for _, mapper in partitioning.by_asset))
    return any(isinstance(mapper, CustomMapper) for mapper in mappers)


def not_played(definition: DagDefinition) -> Iterator[str]:
    """Each way in which the DAG's simulation is known to differ from the real thing."""
    name = definition.dag_id
    if isinstance(definition.schedule.timetable, CustomTimetable):
        yield f"{name} has a custom timetable, which is code, so its clock does not run."
    if _has_custom_mapper(definition):
        yield f"{name} has a custom partition mapper, which is code, so events do not start it."
    if any(asset.watchers for asset in definition.assets):
        yield f"{name} has asset watchers, which do not run. Give their events yourself."
    for task in definition.tasks:
        if any(isinstance(outlet, ByAlias) for outlet in task.outlets):
            yield f"{name}.{task.task_id} sends nothing through its alias."
        if isinstance(task.link, SensorLink) and task.link.delta is None:
            yield f"{name}.{task.task_id} gets its dates from a function, so it passes at once."
        if "branch" in task.operator.lower() or "short" in task.operator.lower():
            yield f"{name}.{task.task_id} chooses nothing, so all that follows it runs."
