"""Deferred task instances. They hold no process, and are woken when what they wait for comes."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.runs import Run
from headwater.model.states import TaskState
from headwater.model.waits import DagWait, Deferral, TimeWait, TriggerWait, Wait
from headwater.rules.attempts import woken
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.sightings import judge_wait, sought_by
from headwater.scheduler.turn import Turn
from headwater.store import tasks


def restore_waits(turn: Turn, active: ActiveRun) -> None:
    for instance in [i for i in active.instances.values() if i.state is TaskState.DEFERRED]:
        try:
            deferral = tasks.get_deferral(turn.tx, instance.id)
        except UnavailableError:
            raise
        except HeadwaterError as error:
            tasks.keep_deferral(turn.tx, instance.id, Deferral(error=str(error)))
            turn.move(active, [woken(instance)])
            continue
        if deferral is not None and deferral.wait is not None:
            begin_wait(turn, active, instance.id, deferral.wait)


def begin_wait(turn: Turn, active: ActiveRun, instance_id: int, wait: Wait) -> None:
    board = turn.board
    active.waits[instance_id] = wait
    if isinstance(wait, TriggerWait):
        board.triggers_changed = True
    elif isinstance(wait, DagWait):
        for sought in sought_by(wait):
            waits = board.awaited.setdefault((wait.dag_id, sought), {})
            waits.setdefault(wait, set()).add((active.run.id, instance_id))
        # The target may have changed since the task itself last looked.
        board.unjudged[wait] = None


def forget_waits(turn: Turn, active: ActiveRun, instance_ids: Iterable[int]) -> None:
    board = turn.board
    for instance_id in instance_ids:
        wait = active.waits.pop(instance_id)
        if isinstance(wait, TriggerWait):
            board.triggers_changed = True
        elif isinstance(wait, DagWait):
            for key in {(wait.dag_id, sought) for sought in sought_by(wait)}:
                board.awaited[key][wait].discard((active.run.id, instance_id))
                if not board.awaited[key][wait]:
                    del board.awaited[key][wait]
                if not board.awaited[key]:
                    del board.awaited[key]


def wake(turn: Turn, active: ActiveRun, instance_id: int, **news: Any) -> None:
    """Schedule the instance again, with `news` added to its deferral."""
    _reschedule(turn, active, instance_id, news)
    turn.board.stir(active.run.id, instance_id)


def _reschedule(turn: Turn, active: ActiveRun, instance_id: int, news: dict[str, Any]) -> None:
    deferral = tasks.get_deferral(turn.tx, instance_id) or Deferral()
    tasks.keep_deferral(turn.tx, instance_id, replace(deferral, **news))
    forget_waits(turn, active, [instance_id])
    turn.move(active, [woken(active.instances[instance_id])])


def wake_overdue(turn: Turn, active: ActiveRun, instance_ids: Iterable[int]) -> None:
    """The caller lines them up."""
    for instance_id in instance_ids:
        wait, wake_at = active.waits.get(instance_id), active.instances[instance_id].wake_at
        if wait is not None and wake_at is not None and wake_at <= turn.now:
            arrived = isinstance(wait, TimeWait) and wait.until <= wake_at
            _reschedule(turn, active, instance_id, {"timed_out": not arrived})


def follow_change(turn: Turn, run: Run) -> None:
    """Have another look at whatever waits on this run: sensors, and later runs of its DAG."""
    board = turn.board
    board.dirty_dags.update(dict.fromkeys(sorted(board.gated.get(run.id, ()))))
    for sought in (run.logical_date, run.run_id):
        if sought is not None:
            board.unjudged.update(dict.fromkeys(board.awaited.get((run.dag_id, sought), ())))
    for other_id in board.runs_by_dag.get(run.dag_id, ()):
        other = board.runs[other_id]
        if other.shape.looks_back and (other.run.order_date, other_id) > (run.order_date, run.id):
            board.dirty_runs[other_id] = None


def settle_wait(turn: Turn, wait: DagWait) -> None:
    key = (wait.dag_id, sought_by(wait)[0]) if sought_by(wait) else None
    waiters = turn.board.awaited.get(key, {}).get(wait) if key else None
    if not waiters:
        return
    verdict = judge_wait(turn.tx, wait)
    if verdict.outcome != "waiting":
        for dag_run_id, instance_id in sorted(waiters):
            wake(turn, turn.board.runs[dag_run_id], instance_id, verdict=verdict)


def give_up_hopeless_waits(turn: Turn) -> None:
    """In a one-off run, once all else is still, a wait for another DAG can only time out.

    The one that would time out first goes first, as its end may decide the others.
    """
    board = turn.board
    hopeless = []
    for active in board.runs.values():
        for instance in active.instances.values():
            if isinstance(active.waits.get(instance.id), DagWait):
                hopeless.append(
                    (instance.wake_at is None, instance.wake_at, active.run.id, instance.id)
                )
            elif instance.wake_at is not None or instance.id in active.waits:
                return
    if hopeless:
        *_, dag_run_id, instance_id = min(hopeless)
        wake(turn, board.runs[dag_run_id], instance_id, timed_out=True)
