"""What each unfinished task of a DAG's active runs waits for."""

import sys
from collections.abc import Sequence
from datetime import datetime

from headwater.model.errors import HeadwaterError
from headwater.model.explanations import RunWait, TaskWait
from headwater.model.queries import KnownDag
from headwater.model.reasons import Reason
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, HOLDING_A_SLOT, RunState, TaskState
from headwater.model.waits import DagWait, TimeWait, TriggerWait
from headwater.rules import run_creation
from headwater.rules.admission import Slots, dag_obstacle
from headwater.rules.progress import advance
from headwater.rules.shapes import Shape
from headwater.scheduler.advancing import previous_instances
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.sightings import judge_wait
from headwater.store import dags, gates, pools, runs, tasks
from headwater.store.database import Transaction

_TASKS_SHOWN = 50


def explain_runs(
    tx: Transaction, known: KnownDag, active: Sequence[Run], parallelism: int | None, now: datetime
) -> tuple[RunWait, ...]:
    if not active:
        return ()
    running, slots = _running_everywhere(tx, parallelism or sys.maxsize)
    return tuple(
        _running(tx, known, running[run.id], slots, now)
        if run.state is RunState.RUNNING
        else RunWait(run.run_id, run.state, _queued(tx, known, run, active, now), ())
        for run in active
    )


def _running_everywhere(tx: Transaction, parallelism: int) -> tuple[dict[int, ActiveRun], Slots]:
    slots = Slots(parallelism, {pool.name: pool for pool in pools.list_pools(tx)})
    running = {}
    for run in runs.runs_in_state(tx, RunState.RUNNING):
        shape = Shape(dags.get_definition(tx, run.version_id))
        instances = {instance.id: instance for instance in tasks.list_instances(tx, run.id)}
        running[run.id] = ActiveRun(run, shape, instances)
        for instance in instances.values():
            if instance.state in HOLDING_A_SLOT:
                slots.take(run, shape.tasks[instance.task_id])
            elif instance.state is TaskState.DEFERRED:
                slots.take_deferred(shape.tasks[instance.task_id])
    return running, slots


def _queued(
    tx: Transaction, known: KnownDag, run: Run, active: Sequence[Run], now: datetime
) -> str:
    if stopped := run_creation.standstill(known.dag):
        return stopped.text
    for awaited in gates.awaited_runs(tx, run.id):
        return f"it follows run {awaited.run_id} of {awaited.dag_id}, which is {awaited.state}"
    if run.backfill_id is not None:
        return "it waits for its turn in its backfill"
    if run.run_after > now:
        return f"it is not to start before {run.run_after.isoformat()}"
    running = sum(r.state is RunState.RUNNING and r.backfill_id is None for r in active)
    limited = run_creation.at_limit(known.definition, running)
    return limited.text if limited else "it is about to start"


def _running(
    tx: Transaction, known: KnownDag, active: ActiveRun, slots: Slots, now: datetime
) -> RunWait:
    run, shape = active.run, active.shape
    instances = active.instances.values()
    waiting = advance(shape, run, instances, previous_instances(tx, active), now).waiting
    unfinished = [instance for instance in instances if instance.state not in FINISHED]
    waits = []
    for instance in sorted(unfinished, key=lambda i: i.state is TaskState.NONE)[:_TASKS_SHOWN]:
        reason = waiting.get(instance.id) or _why_active(tx, known, active, instance, slots)
        waits.append(
            TaskWait(instance.task_id, instance.map_index, instance.state, reason.code, reason.text)
        )
    summary = f"task {waits[0].task_id}: {waits[0].reason}" if waits else "it is about to end"
    return RunWait(run.run_id, run.state, summary, tuple(waits))


def _why_active(
    tx: Transaction, known: KnownDag, active: ActiveRun, instance: TaskInstance, slots: Slots
) -> Reason:
    if instance.state is TaskState.RUNNING and instance.start_date is not None:
        return Reason("running", f"running since {instance.start_date.isoformat('T', 'seconds')}")
    if instance.state is TaskState.DEFERRED:
        return Reason("deferred", _deferred(tx, instance))
    if instance.state is TaskState.QUEUED:
        return Reason("starting", "it has a slot, and its file is being imported")
    task = active.shape.tasks[instance.task_id]
    held = dag_obstacle(known.dag) or slots.obstacle(active.shape.definition, active.run, task)
    return held or Reason("starting", "it is about to start")


def _deferred(tx: Transaction, instance: TaskInstance) -> str:
    try:
        deferral = tasks.get_deferral(tx, instance.id)
    except HeadwaterError as error:
        return f"it is deferred. {error}"
    match deferral and deferral.wait:
        case TimeWait(until):
            return f"it waits until {until.isoformat()}"
        case DagWait() as wait:
            return f"it waits for another DAG: {judge_wait(tx, wait).reason}"
        case TriggerWait(trigger):
            return f"it waits for its trigger {trigger.classpath}"
    return "it is deferred"
