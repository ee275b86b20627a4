"""Handing out the free slots to scheduled task instances."""

from headwater.model.runs import TaskInstance
from headwater.model.states import TaskState
from headwater.rules.admission import Slots, dag_obstacle
from headwater.scheduler import assigning, attempts
from headwater.scheduler.attempts import Attempt
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.code import code_for
from headwater.scheduler.ready import Lane
from headwater.scheduler.turn import Turn


def dispatch(turn: Turn) -> None:
    if not turn.board.ready or turn.situation.draining:
        return
    slots, occupied = _slots_in_use(turn)
    turn.board.ready.offer(slots, lambda lane: _start_one(turn, slots, occupied, lane))
    turn.subject = None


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
    for instance_id, outpost in board.outposts.by_instance.items():
        occupied.add(instance_id)
        if not outpost.assignment.reported:
            slots.take(outpost.run, outpost.task)
    if any(pool.include_deferred for pool in board.pools.values()):
        for active in board.runs.values():
            for instance_id in active.waits:
                slots.take_deferred(active.shape.tasks[active.instances[instance_id].task_id])
    return slots, occupied


def _start_one(turn: Turn, slots: Slots, occupied: set[int], lane: Lane) -> bool:
    board, task = turn.board, lane.task
    active = board.runs[lane.run.id]
    run, definition = active.run, active.shape.definition
    turn.subject = (run.dag_id, run.run_id)
    if run.id in board.dirty_runs and dag_obstacle(board.dags[run.dag_id]):
        return False
    if slots.obstacle(definition, run, task):
        return False
    is_remote = turn.situation.broker is not None
    if is_remote and not assigning.has_room(turn, run.dag_id, task):
        return False
    code = code_for(turn, run, active.shape, task.task_id)
    if code is None or (instance := _take_next(active, lane, occupied)) is None:
        return False
    slots.take(run, task)
    (assigning.offer if is_remote else attempts.begin)(turn, active, instance, code)
    return True


def _take_next(active: ActiveRun, lane: Lane, occupied: set[int]) -> TaskInstance | None:
    for index in reversed(range(len(lane.waiting))):
        if lane.waiting[index] not in occupied:
            instance = active.instances[lane.waiting.pop(index)]
            if instance.state is TaskState.SCHEDULED:
                return instance
    return None
