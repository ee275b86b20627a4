"""Moving one run forward: what may start, what never will, and whether the run is over."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from headwater.model.reasons import Reason
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, RunState, TaskState
from headwater.rules import endings
from headwater.rules.attempts import has_napped
from headwater.rules.boards import Board, Cell
from headwater.rules.endings import timeout_at
from headwater.rules.membership import complete
from headwater.rules.past import PAST_CODES, Past
from headwater.rules.readiness import Judge, Judged
from headwater.rules.ripples import Ripples
from headwater.rules.shapes import Shape
from headwater.rules.skips import apply_skips
from headwater.rules.trigger_rules import WAIT
from headwater.rules.waves import settle

__all__ = ["Progress", "advance", "first_instances", "timeout_at"]

_NAPS = {
    TaskState.UP_FOR_RETRY: (
        "retry_delay",
        "try {try_number} failed, and the next is due at {at}",
    ),
    TaskState.UP_FOR_RESCHEDULE: ("reschedule", "it pokes again at {at}"),
}


@dataclass(frozen=True)
class Progress:
    changed: list[TaskInstance]
    """The final value of each stored instance that changes. A placeholder changes its map index."""
    created: list[TaskInstance]
    state: RunState
    reason: str | None
    """Why the run failed."""
    _board: Board = field(repr=False, compare=False)
    _judge: Judge = field(repr=False, compare=False)

    @cached_property
    def waiting(self) -> dict[int, Reason]:
        """By id, why each stored instance waits, unless for a slot, a process or a trigger."""
        waiting = {}
        for verdict, instances in _holds(self._board, self._judge):
            reason = Reason(verdict.code, verdict.explain())
            waiting.update({instance.id: reason for instance in instances if instance.id})
        for _, instance in _napping(self._board):
            code, template = _NAPS[instance.state]
            at = f"{instance.wake_at:%Y-%m-%d %H:%M:%S} UTC"
            waiting[instance.id] = Reason(
                code, template.format(try_number=instance.try_number, at=at)
            )
        return waiting

    def ripples(self) -> Ripples:
        """To go on from here. It takes over the working copy, so ask for `waiting` first."""
        return Ripples(self._board, self._judge)


def first_instances(shape: Shape, run: Run) -> list[TaskInstance]:
    """The instances that a run starts with, none of them decided yet."""
    board = Board(shape, run, (), run.queued_at)
    complete(board)
    return list(board.created.values())


def advance(
    shape: Shape,
    run: Run,
    instances: Collection[TaskInstance],
    previous: Collection[TaskInstance] | None,
    now: datetime,
) -> Progress:
    """Take a run as far as it goes without another task finishing.

    `previous` holds the instances of the run before, and is None if there is no such run.
    Calling it again on its own result changes nothing.
    """
    board = Board(shape, run, instances, now)
    complete(board)
    timed_out = endings.time_out(board)
    if shape.definition.fail_fast:
        endings.fail_fast(board)
    past = Past(shape, previous) if previous is not None and shape.looks_back else None
    judge = Judge(board, past, apply_skips(board))
    for cell, instance in _napping(board):
        if has_napped(instance, now):
            board.schedule(cell, instance)
    settle(board, judge)
    state, reason = (RunState.FAILED, timed_out) if timed_out else _run_state(board, judge)
    changed, created = list(board.changed.values()), list(board.created.values())
    return Progress(changed, created, state, reason, board, judge)


def _napping(board: Board) -> list[tuple[Cell, TaskInstance]]:
    return [
        (cell, instance)
        for cell in board.all_cells()
        if not _NAPS.keys().isdisjoint(cell.counts)
        for instance in cell.instances.values()
        if instance.state in _NAPS
    ]


def _holds(board: Board, judge: Judge) -> Iterator[Judged]:
    cells = [cell for cell in board.all_cells() if WAIT in cell.counts]
    for cell in sorted(cells, key=lambda cell: cell.node.position):
        yield from judge.verdicts(cell, judge.width(cell))


def _run_state(board: Board, judge: Judge) -> endings.Ending:
    unfinished = endings.states_present(board) - FINISHED
    if not unfinished:
        return endings.conclude(board)
    if unfinished != {WAIT}:
        return RunState.RUNNING, None
    holds = list(_holds(board, judge))
    if any(verdict.code in PAST_CODES for verdict, _ in holds):
        return RunState.RUNNING, None
    verdict, instances = holds[0]
    reason = (
        f"no task can go on, and the first held is {instances[0].task_id!r}: {verdict.explain()}"
    )
    return RunState.FAILED, reason
