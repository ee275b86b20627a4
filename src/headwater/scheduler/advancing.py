"""Moving a running run forward, and ending it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from headwater.model.assets import ByAlias
from headwater.model.events import NewEvent
from headwater.model.happenings import RunEnded, Trouble
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.queries import GetRuns
from headwater.model.runs import TaskInstance
from headwater.model.states import FINISHED, HOLDING_A_SLOT, SLEEPING, RunState, TaskState
from headwater.rules import attempts as attempt_rules
from headwater.rules.admission import dag_obstacle
from headwater.rules.progress import advance, timeout_at
from headwater.scheduler import attempts, waiting
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.policies import needs_a_process
from headwater.scheduler.timers import Timers
from headwater.scheduler.turn import Turn
from headwater.store import callbacks, runs, tasks
from headwater.store.database import Transaction


def previous_instances(tx: Transaction, active: ActiveRun) -> list[TaskInstance] | None:
    """Those of the run before, if a task depends on the past and there is one."""
    if not active.shape.looks_back:
        return None
    previous = runs.previous_run(tx, active.run, active.shape.definition.schedule.catchup_clock)
    return None if previous is None else tasks.list_instances(tx, previous.id)


def follow_stir(turn: Turn, active: ActiveRun, instance_ids: Collection[int]) -> bool:
    """As `settle_run`, at a cost that does not grow with the run. False if that must be called."""
    limit = timeout_at(active.shape, active.run)
    if active.ripples is None or (limit is not None and limit <= turn.now):
        return False
    _note_alarms(active, (active.instances[each] for each in instance_ids))
    due = active.alarms.take_due(turn.now)
    waiting.wake_overdue(turn, active, due)
    stirred = [active.instances[each] for each in dict.fromkeys([*instance_ids, *due])]
    if (changed := active.ripples.spread(stirred, turn.now)) is None:
        return False
    turn.move(active, changed)
    turn.note_skips(active, changed)
    woken = [each for each in stirred if each.state is TaskState.SCHEDULED]
    turn.board.ready.add(active.run, active.shape, _line_up(turn, active, [*woken, *changed]))
    _set_timer(turn, active)
    return True


def settle_run(turn: Turn, active: ActiveRun) -> None:
    active.ripples = None
    waiting.wake_overdue(turn, active, list(active.waits))
    previous = previous_instances(turn.tx, active)
    progress = advance(active.shape, active.run, active.instances.values(), previous, turn.now)
    cut_short = any(active.instances[i.id].state in HOLDING_A_SLOT for i in progress.changed)
    turn.move(active, progress.changed)
    created = tasks.create_instances(turn.tx, active.run, progress.created, active.shape.tasks)
    if progress.state is RunState.RUNNING:
        active.ripples = progress.ripples()
    active.put(created)
    waiting.forget_waits(turn, active, [i.id for i in progress.changed if i.id in active.waits])
    if not cut_short and progress.state is not RunState.FAILED:
        turn.note_skips(active, [*progress.changed, *created])
    if progress.state is RunState.RUNNING:
        _sort_instances(turn, active)
        if active.run.dag_id in turn.board.may_have_queued and active.waits_for_the_past:
            turn.board.dirty_dags[active.run.dag_id] = None
    else:
        word = _callback_reason(turn, active, progress.state is RunState.FAILED)
        _end_run(turn, active, progress.state, progress.reason, word)
    if cut_short:
        attempts.dismiss_fenced(turn)


def abandon_run(turn: Turn, active: ActiveRun, reason: str) -> None:
    """Fail it and all that is unfinished in it, without asking the rules."""
    failed = [
        replace(each, state=TaskState.FAILED, end_date=turn.now, resuming=False, reason=reason)
        for each in active.instances.values()
        if each.state not in FINISHED
    ]
    turn.move(active, failed)
    _end_run(turn, active, RunState.FAILED, reason, "task_failure")


def _sort_instances(turn: Turn, active: ActiveRun) -> None:
    """Line up the scheduled ones for slots, and set the alarm for the sleeping ones."""
    instances = list(active.instances.values())
    turn.board.ready.set(active.run, active.shape, _line_up(turn, active, instances))
    active.alarms = Timers()
    _note_alarms(active, (each for each in instances if each.wake_at))
    _set_timer(turn, active)


def _note_alarms(active: ActiveRun, instances: Iterable[TaskInstance]) -> None:
    for instance in instances:
        active.alarms.set(instance.id, instance.wake_at if instance.state in SLEEPING else None)


def _set_timer(turn: Turn, active: ActiveRun) -> None:
    alarms = (active.alarms.earliest(), timeout_at(active.shape, active.run))
    turn.board.run_timers.set(active.run.id, min(filter(None, alarms), default=None))


def _line_up(
    turn: Turn, active: ActiveRun, instances: Sequence[TaskInstance]
) -> dict[str, list[int]]:
    """By task, the ids of those that want a slot, last first. Those that need none are passed."""
    ready: dict[str, list[int]] = defaultdict(list)
    if dag_obstacle(turn.board.dags[active.run.dag_id]) or turn.situation.draining:
        return ready
    for instance in reversed(instances):
        if instance.state is not TaskState.SCHEDULED:
            continue
        if needs_a_process(turn, active.shape.tasks[instance.task_id]):
            ready[instance.task_id].append(instance.id)
        else:
            _pass_inert(turn, active, instance)
    return ready


def _pass_inert(turn: Turn, active: ActiveRun, instance: TaskInstance) -> None:
    run = active.run
    outlets = active.shape.tasks[instance.task_id].outlets
    new_events = tuple(
        NewEvent(outlet, partition_key=run.partition_key, partition_date=run.partition_date)
        for outlet in dict.fromkeys(outlets)
        if not isinstance(outlet, ByAlias)
    )
    started = attempt_rules.started(attempt_rules.queued(instance, turn.now), turn.now)
    attempts.announce_start(turn, active, started)
    attempts.conclude(turn, active, started, TaskReport(Outcome.SUCCESS, events=new_events))
    # `conclude` goes by the run's ready tasks, which are out of date while they are being sorted.
    turn.board.stir(run.id, instance.id)


def _end_run(turn: Turn, active: ActiveRun, state: RunState, reason: str | None, word: str) -> None:
    definition = active.shape.definition
    run = replace(active.run, state=state, end_date=turn.now, reason=reason)
    runs.move_run(turn.tx, active.run, run)
    waiting.forget_waits(turn, active, list(active.waits))
    turn.board.drop_run(run)
    turn.board.changed_runs[run.id] = run
    turn.happenings.append(RunEnded(turn.now, run))
    if definition.deadlines:
        callbacks.call_off_deadlines(turn.tx, run.id, turn.now)
    failed = state is RunState.FAILED
    if definition.has_failure_callback if failed else definition.has_success_callback:
        owed = callbacks.Callback(0, run.id, turn.now, word)
        turn.board.owe(callbacks.owe_callback(turn.tx, owed))
    if failed and definition.max_consecutive_failed_runs and turn.situation.unattended:
        _pause_if_failing(turn, run.dag_id, definition.max_consecutive_failed_runs)


def _callback_reason(turn: Turn, active: ActiveRun, failed: bool) -> str:
    """In the words that Airflow's callbacks test for."""
    if not failed:
        return "success"
    limit = timeout_at(active.shape, active.run)
    if limit is not None and limit <= turn.now:
        return "timed_out"
    states = {instance.state for instance in active.instances.values()}
    return "task_failure" if states <= FINISHED else "all_tasks_deadlocked"


def _pause_if_failing(turn: Turn, dag_id: str, limit: int) -> None:
    finished = (RunState.SUCCESS, RunState.FAILED)
    latest = runs.search_runs(turn.tx, GetRuns(dag_id, states=finished, limit=limit))
    if len(latest) == limit and all(run.state is RunState.FAILED for run in latest):
        turn.save_dag(replace(turn.board.dags[dag_id], paused=True))
        turn.board.triggers_changed = True
        turn.board.touch_dag(dag_id)
        message = f"DAG {dag_id} was paused by max_consecutive_failed_dag_runs={limit}."
        turn.happenings.append(Trouble(turn.now, message))
