"""Why a run or a task instance is where it is."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from headwater.model.explanations import Cause, RunWait, TaskWait
from headwater.model.logs import log_name, task_log
from headwater.model.reasons import Reason
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, HOLDING_A_SLOT, RunState, TaskState
from headwater.operations.explain_dags import standstill_of
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Scene,
    WhyRun,
    WhyTask,
    telling_instance,
    when,
)
from headwater.operations.explain_waits import why_deferred
from headwater.operations.explain_workers import where_running, worker_wait
from headwater.rules import run_creation
from headwater.rules.admission import dag_obstacle
from headwater.rules.past import PAST_CODES
from headwater.scheduler.board import ActiveRun
from headwater.store import backfills, gates, logs, runs

_TASKS_SHOWN = 50
_FOLLOWED = 5

_S = TaskState


def run_wait(scene: Scene, run: Run) -> RunWait:
    """Of a run that is queued or running."""
    if run.state is RunState.QUEUED:
        return RunWait(run.run_id, run.state, _queued(scene, run)[0].text, ())
    active = scene.run(run.id)
    unfinished = [each for each in active.instances.values() if each.state not in FINISHED]
    waits = []
    for each in sorted(unfinished, key=lambda i: i.state is _S.NONE)[:_TASKS_SHOWN]:
        reason, _ = _unfinished(scene, active, each)
        waits.append(TaskWait(each.task_id, each.map_index, each.state, reason.code, reason.text))
    summary = f"task {waits[0].task_id}: {waits[0].reason}" if waits else "it is about to end"
    return RunWait(run.run_id, run.state, summary, tuple(waits))


def why_run(scene: Scene, question: WhyRun) -> Iterator[Answer]:
    active = scene.run(question.dag_run_id)
    run = active.run
    name = f"run {run.run_id} of {run.dag_id}"
    about = Cause(run.state.value, "", dag_id=run.dag_id, run_id=run.run_id, at=run.end_date)
    if run.state is RunState.QUEUED:
        reason, further = _queued(scene, run)
        text = f"{name} is queued: {reason.text}"
        fix = _release(run) if reason.code == "gate_failed" else None
        yield Because(replace(about, code=reason.code, text=text, fix=fix), further)
    elif run.state is RunState.RUNNING:
        text = f"{name} has been running since {when(run.start_date)}"
        yield Because(replace(about, text=text), _blockers(scene, active, active.shape.tasks))
    elif run.state is RunState.FAILED:
        failed = [each for each in active.instances.values() if each.state is _S.FAILED]
        text = f"{name} failed at {when(run.end_date)}{_because(run.reason)}"
        yield Because(replace(about, code="run_failed", text=text), _ask(run, failed))
    else:
        without = f", without {', '.join(run.missing_assets)}" if run.missing_assets else ""
        quietly = "; it was quiet, so its events woke nobody" if run.quiet else ""
        text = f"{name} succeeded at {when(run.end_date)}{without}{quietly}"
        yield Because(replace(about, text=text))


def _release(run: Run) -> str:
    command = f"headwater dags release {shlex.quote(run.dag_id)} {shlex.quote(run.run_id)}"
    return f"clear what failed and it follows, or let it go now with `{command}`"


def _queued(scene: Scene, run: Run) -> tuple[Reason, Sequence[Answer]]:
    known = scene.dag(run.dag_id)
    if stopped := run_creation.standstill(known.dag):
        return stopped, []
    if awaited := gates.awaited_runs(scene.tx, run.id):
        awaited.sort(key=lambda each: each.state is not RunState.FAILED)
        first = awaited[0]
        failed = first.state is RunState.FAILED
        text = f"in a cascade it follows run {first.run_id} of {first.dag_id}, which "
        reason = (
            Reason("gate_failed", f"{text}failed")
            if failed
            else Reason("gated", f"{text}is {first.state}")
        )
        return reason, [WhyRun(each.dag_id, each.id) for each in awaited[:_FOLLOWED]]
    running = scene.running(run.dag_id, run.backfill_id)
    ahead = [WhyRun(each.dag_id, each.id) for each in running[:_FOLLOWED]]
    if run.backfill_id is not None:
        backfill = backfills.get_backfill(scene.tx, run.backfill_id)
        if backfill.paused:
            return Reason("backfill_paused", f"its backfill, {backfill.id}, is paused"), []
        limit = backfill.max_active_runs
        text = f"it waits for its turn in its backfill, which runs {limit} at a time"
        return Reason("backfill_turn", text), ahead
    if run.run_after > scene.now:
        return Reason("not_before", f"it is not to start before {when(run.run_after)}"), []
    if limited := run_creation.at_limit(known.definition, len(running)):
        return limited, ahead
    return Reason("starting", "it is about to start"), []


def about_task(scene: Scene, run: Run, instance: TaskInstance, code: str, text: str) -> Cause:
    task = scene.shapes.of(run).tasks.get(instance.task_id)
    has_log = instance.start_date and instance.try_number and not (task and task.inert)
    return Cause(
        code,
        text,
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=instance.task_id,
        map_index=instance.map_index,
        try_number=instance.try_number or None,
        at=instance.end_date or instance.start_date,
        log=_way_to_log(scene, scene.home, run, instance) if scene.home and has_log else None,
    )


def _way_to_log(scene: Scene, home: str, run: Run, instance: TaskInstance) -> str:
    """Its file; or, if it is in the store, the command that prints it on any machine."""
    path = task_log(home, run, instance)
    if logs.stored_size(scene.tx, log_name(path)) is None:
        return path
    which = [run.dag_id, instance.task_id, run.run_id]
    which += ["--map-index", str(instance.map_index)] if instance.map_index >= 0 else []
    which += ["--iteration", str(instance.iteration)] if instance.iteration else []
    return f"headwater tasks logs {shlex.join(which)}"


def why_task(scene: Scene, question: WhyTask) -> Iterator[Answer]:
    active = scene.run(question.dag_run_id)
    run, instance = active.run, active.instances[question.instance_id]
    index = f"[{instance.map_index}]" if instance.map_index >= 0 else ""
    name = f"task {run.dag_id}.{instance.task_id}{index}"
    if instance.state in FINISHED:
        yield _finished(scene, active, instance, name)
    elif run.state is not RunState.RUNNING:
        cause = about_task(scene, run, instance, "run_not_running", f"{name} has not started")
        yield Because(cause, [WhyRun(run.dag_id, run.id)])
    else:
        reason, further = _unfinished(scene, active, instance)
        text = f"{name}, in run {run.run_id}: {reason.text}"
        cause = about_task(scene, run, instance, reason.code, text)
        stopped = standstill_of(scene, run.dag_id) if reason.code == "paused" else None
        yield Because(replace(cause, fix=stopped and stopped.fix), further)


def _finished(scene: Scene, active: ActiveRun, instance: TaskInstance, name: str) -> Because:
    run, state = active.run, instance.state
    code, verb = {
        _S.SUCCESS: ("success", "succeeded"),
        _S.FAILED: ("task_failed", "failed"),
        _S.SKIPPED: ("task_skipped", "was skipped"),
        _S.UPSTREAM_FAILED: ("upstream_failed", "was given up"),
        _S.REMOVED: ("task_removed", "was removed"),
    }[state]
    text = f"{name} {verb} at {when(instance.end_date)} in run {run.run_id}"
    cause = about_task(scene, run, instance, code, text + _because(instance.reason))
    task = active.shape.tasks.get(instance.task_id)
    above = active.shape.ancestors(instance.task_id) if task else set()
    before = [each for each in active.instances.values() if each.task_id in above]
    if state is _S.UPSTREAM_FAILED:
        return Because(cause, _ask(run, (each for each in before if each.state is _S.FAILED)))
    if state is _S.FAILED:
        names = " ".join(map(shlex.quote, (run.dag_id, instance.task_id, "--run", run.run_id)))
        cause = replace(cause, fix=f"`headwater tasks clear {names} --downstream` runs it again")
    elif state is _S.SKIPPED and task and task.outlets:
        fix = "a skipped task sends no event; with `count_skips`, a consumer runs without one"
        cause = replace(cause, fix=fix)
    return Because(cause)


def _because(reason: str | None) -> str:
    return f" ({' '.join(reason.split()).rstrip('.')})" if reason else ""


def _ask(run: Run, instances: Iterable[TaskInstance]) -> Sequence[Answer]:
    return [WhyTask(run.dag_id, run.id, each.id) for each in list(instances)[:_FOLLOWED]]


def _blockers(scene: Scene, active: ActiveRun, task_ids: Iterable[str]) -> Sequence[Answer]:
    """Among these tasks, the instances that do not simply wait for others of their run."""
    holds, among = scene.holds(active), set(task_ids)

    def blocks(instance: TaskInstance) -> bool:
        if instance.state is _S.NONE:
            return instance.id not in holds or holds[instance.id].code in PAST_CODES
        return instance.state not in FINISHED

    instances = (each for each in active.instances.values() if each.task_id in among)
    return _ask(active.run, filter(blocks, instances))


def _unfinished(
    scene: Scene, active: ActiveRun, instance: TaskInstance
) -> tuple[Reason, Sequence[Answer]]:
    task = active.shape.tasks.get(instance.task_id)
    if task is None:
        return Reason("task_removed", "its DAG no longer has it"), []
    if held := scene.holds(active).get(instance.id):
        if held.code in PAST_CODES:
            return held, _in_the_past(scene, active.run, instance)
        above = active.shape.ancestors(task.task_id) if instance.state is _S.NONE else ()
        return held, _blockers(scene, active, above)
    if instance.state is _S.RUNNING:
        since = f"since {when(instance.start_date)}{where_running(scene, instance)}"
        if task.operator.endswith("Sensor"):
            return Reason("sensor", f"a sensor, poking {since}"), []
        return Reason("running", f"running {since}"), []
    if instance.state is _S.DEFERRED:
        return why_deferred(scene, instance)
    if instance.state is _S.QUEUED:
        importing = Reason("starting", "it has a slot, and its file is being imported")
        return worker_wait(scene, task, instance) or importing, []
    held = dag_obstacle(scene.dag(active.run.dag_id).dag)
    held = held or scene.slots.obstacle(active.shape.definition, active.run, task)
    if held is None:
        return worker_wait(scene, task, instance) or Reason("starting", "it is about to start"), []
    return held, _pool_holders(scene, task.pool) if held.code == "pool_full" else []


def _pool_holders(scene: Scene, pool: str) -> Sequence[Answer]:
    holders = [
        WhyTask(active.run.dag_id, active.run.id, instance.id)
        for active, instance in scene.occupants
        if instance.state in HOLDING_A_SLOT and active.shape.tasks[instance.task_id].pool == pool
    ]
    return holders[:_FOLLOWED]


def _in_the_past(scene: Scene, run: Run, instance: TaskInstance) -> Sequence[Answer]:
    schedule = scene.run(run.id).shape.definition.schedule
    previous = runs.previous_run(scene.tx, run, schedule.catchup_clock)
    if previous is None:
        return []
    same = telling_instance(scene.run(previous.id), instance.task_id)
    if same is None or same.state in (_S.SUCCESS, _S.SKIPPED):
        return [WhyRun(previous.dag_id, previous.id)]
    return _ask(previous, [same])
