"""Which text a run's tasks and callbacks are run from."""

from headwater.executors.protocol import Code
from headwater.model.runs import DagStatus, Run
from headwater.rules.shapes import Shape
from headwater.scheduler.turn import Turn
from headwater.store import dags


def code_for(turn: Turn, run: Run, shape: Shape, task_id: str | None = None) -> Code | None:
    """The file as it is now, so that a fix is picked up, or None while it has yet to load.

    If the task is gone from it, or wired to other tasks than in this run, it is the text that the
    run began with: a run keeps its structure.
    """
    dag = turn.board.dags[run.dag_id]
    if dag.status is not DagStatus.REMOVED:
        if dag.status is DagStatus.BROKEN:
            return None
        if not turn.is_loaded(dag):
            turn.afterwards(turn.situation.executor.warm, dag.file)
            return None
        if task_id is None or _is_unchanged(task_id, shape, turn.board.shapes[run.dag_id]):
            return Code(dag.file)
    return Code(shape.definition.file, dags.get_source(turn.tx, run.version_id))


def _is_unchanged(task_id: str, then: Shape, now: Shape) -> bool:
    if then is now:
        return True
    old, new = then.tasks.get(task_id), now.tasks.get(task_id)
    if old is None or new is None:
        return old is None
    return set(old.upstream) == set(new.upstream) and (old.width is None) == (new.width is None)
