"""Handing out the free slots to scheduled task instances."""

from collections.abc import Iterator

from headwater.model.definitions import TaskDefinition
from headwater.model.states import TaskState
from headwater.rules import attempts as attempt_rules
from headwater.rules.admission import Slots, dag_obstacle
from headwater.scheduler.attempts import Attempt
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.code import code_for
from headwater.scheduler.turn import Turn


def dispatch(turn: Turn) -> None:
    board = turn.board
    if not board.ready or turn.situation.draining:
        return
    slots, occupied = _slots_in_use(turn)
    if slots.are_full:
        return
    lanes = sorted(_lanes(turn), key=lambda lane: (-lane[1].priority, lane[0].run.id))
    for active, task in lanes:
        turn.subject = (active.run.dag_id, active.run.run_id)
        _fill_lane(turn, slots, occupied, active, task)
        turn.subject = None
        if slots.are_full:
            return


def _lanes(turn: Turn) -> Iterator[tuple[ActiveRun, TaskDefinition]]:
    for dag_run_id, by_task in turn.board.ready.items():
        active = turn.board.runs[dag_run_id]
        if dag_run_id in turn.board.dirty_runs and dag_obstacle(turn.board.dags[active.run.dag_id]):
            continue
        for task_id in reversed(by_task):
            if by_task[task_id]:
                yield active, active.shape.tasks[task_id]


def _slots_in_use(turn: Turn) -> tuple[Slots, set[int]]:
    """And the instances that still have a process, which may be running a callback or dying."""
    board = turn.board
    slots = Slots(turn.situation.settings.parallelism, board.pools)
    occupied: set[int] = set()
    for post in turn.roster.posts.values():
        if isinstance(post.work, Attempt):
            occupied.add(post.work.instance_id)
            if not post.done or post.deadline is None:
                slots.take(post.work.run, post.work.task)
    if any(pool.include_deferred for pool in board.pools.values()):
        for active in board.runs.values():
            for instance_id in active.waits:
                slots.take_deferred(active.shape.tasks[active.instances[instance_id].task_id])
    return slots, occupied


def _fill_lane(
    turn: Turn, slots: Slots, occupied: set[int], active: ActiveRun, task: TaskDefinition
) -> None:
    waiting = turn.board.ready[active.run.id][task.task_id]
    if slots.obstacle(active.shape.definition, active.run, task):
        return
    code = code_for(turn, active.run, active.shape, task.task_id)
    if code is None:
        return
    passed_over, queued = [], []
    while waiting and not slots.obstacle(active.shape.definition, active.run, task):
        instance = active.instances[waiting.pop()]
        if instance.id in occupied:
            passed_over.append(instance.id)
        elif instance.state is TaskState.SCHEDULED:
            queued.append(attempt_rules.queued(instance, turn.now))
            slots.take(active.run, task)
            turn.hire(Attempt(active.run, task, instance.id, queued[-1].attempt, code), code)
    waiting.extend(reversed(passed_over))
    turn.move(active, queued)
