"""What the end of a task is likely to set off, so that the executor can get ready meanwhile."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from headwater.executors.protocol import Code
from headwater.model.definitions import TaskDefinition
from headwater.model.runs import Dag, DagStatus
from headwater.scheduler.board import ActiveRun, Board

_MAX_LISTENERS = 64
"""Of one task. There are neither slots nor warm parents for many more."""


def tasks_to_expect(board: Board, active: ActiveRun, task: TaskDefinition) -> Counter[Code]:
    """By file, how many tasks. A file with none is a step further off, and only to be imported."""
    shape = active.shape
    followers = [shape.tasks[task_id] for task_id in shape.downstream[task.task_id]]
    expected = Counter(Code(dag.file) for dag in _listeners(board, [task]))
    own = board.dags[active.run.dag_id]
    if (count := sum(not each.inert for each in followers)) and own.status is DagStatus.LOADED:
        expected[Code(own.file)] += count
    for dag in _listeners(board, followers):
        expected[Code(dag.file)] += 0
    return expected


def _listeners(board: Board, tasks: Iterable[TaskDefinition]) -> Iterator[Dag]:
    dags = (board.dags[d] for t in tasks for o in t.outlets for d in board.listeners.get(o, ()))
    some = itertools.islice(dags, _MAX_LISTENERS)
    return (dag for dag in some if dag.status is DagStatus.LOADED and not dag.paused)
