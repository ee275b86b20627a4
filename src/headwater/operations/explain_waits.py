"""What a deferred task waits for, and, if that is another DAG, what holds that one."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from headwater.model.errors import HeadwaterError
from headwater.model.explanations import Cause
from headwater.model.queries import GetRuns
from headwater.model.reasons import Reason
from headwater.model.runs import Run, TaskInstance
from headwater.model.timetables import Continuous, CustomTimetable, Once
from headwater.model.waits import DagWait, TimeWait, TriggerWait
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Scene,
    WhyIdle,
    WhyRun,
    WhyTask,
    telling_instance,
    when,
)
from headwater.rules.clocks import ticks_between
from headwater.rules.data_dates import data_dates_of
from headwater.rules.dating import clock_run
from headwater.rules.suggestions import nearest
from headwater.scheduler.sightings import judge_wait
from headwater.store import dags, runs, tasks

_FOLLOWED = 5


def why_deferred(scene: Scene, instance: TaskInstance) -> tuple[Reason, Sequence[Answer]]:
    try:
        deferral = tasks.get_deferral(scene.tx, instance.id)
    except HeadwaterError as error:
        return Reason("deferred", f"it is deferred. {error}"), []
    match deferral and deferral.wait:
        case TimeWait(until):
            return Reason("deferred", f"it waits until {when(until)}"), []
        case DagWait() as wait:
            text = f"it waits for another DAG: {judge_wait(scene.tx, wait).reason}"
            return Reason("waiting_for_dag", text), list(islice(_sought_by(scene, wait), _FOLLOWED))
        case TriggerWait(trigger):
            return Reason("deferred", f"it waits for its trigger {trigger.classpath}"), []
    return Reason("deferred", "it is deferred"), []


def _sought_by(scene: Scene, wait: DagWait) -> Iterator[Answer]:
    if dags.get_dag(scene.tx, wait.dag_id) is None:
        close = nearest(wait.dag_id, (dag.dag_id for dag in dags.list_dags(scene.tx)))
        text = f"no file defines DAG {wait.dag_id}" + (f"; the nearest is {close}" if close else "")
        yield Because(Cause("no_such_dag", text))
        return
    for moment in wait.logical_dates:
        dated = runs.search_runs(scene.tx, GetRuns(wait.dag_id, logical_dates=(moment,)))
        yield from _within(scene, wait, dated[0]) if dated else [_undated(scene, wait, moment)]
    for run in runs.search_runs(scene.tx, GetRuns(wait.dag_id, run_ids=wait.run_ids)):
        yield from _within(scene, wait, run)


def _within(scene: Scene, wait: DagWait, run: Run) -> Iterator[Answer]:
    if not wait.task_ids and (wait.group_id or run.state not in wait.allowed_states):
        yield WhyRun(run.dag_id, run.id)
    for task_id in wait.task_ids:
        instance = telling_instance(scene.run(run.id), task_id)
        if instance is not None and instance.state not in wait.allowed_states:
            yield WhyTask(run.dag_id, run.id, instance.id)


def _undated(scene: Scene, wait: DagWait, moment: datetime) -> Answer:
    """The other DAG has no run with this logical date."""
    known = scene.dag(wait.dag_id)
    schedule = known.definition.schedule
    if isinstance(schedule.timetable, CustomTimetable | Continuous | Once | None):
        return WhyIdle(wait.dag_id)
    for tick in ticks_between(schedule, moment, moment):
        days = data_dates_of(clock_run(known.dag, schedule, tick, scene.now), schedule)
        return WhyIdle(wait.dag_id, days[0] if days else None)
    text = f"the clock of {wait.dag_id} never gives the logical date {when(moment)}"
    fix = "change the sensor's execution_delta; `headwater check` says to what"
    return Because(Cause("sensor_never_matches", text, dag_id=wait.dag_id, fix=fix))
