"""Having the files imported first whose stored DAGs have something to do.

Nothing starts from a stored definition: it only says which import is worth waiting for.
"""

from headwater.model.runs import Dag
from headwater.scheduler.turn import Turn
from headwater.store import deliveries


def call_for_file(turn: Turn, dag: Dag) -> None:
    """For a DAG whose file has yet to load. If nothing is due, look again when something is."""
    if dag.paused:
        return
    moments = (dag.next_tick.run_after if dag.next_tick else None, dag.round_ends)
    due_at = min(filter(None, moments), default=None)
    if (due_at is not None and due_at <= turn.now) or _has_work(turn, dag):
        turn.afterwards(turn.situation.executor.warm, dag.file)
    else:
        turn.board.dag_timers.set(dag.dag_id, due_at)


def _has_work(turn: Turn, dag: Dag) -> bool:
    board, dag_id = turn.board, dag.dag_id
    schedule = board.shapes[dag_id].definition.schedule
    if dag_id in board.may_have_queued or dag_id in board.with_watchers:
        return True
    if schedule.timetable is not None and dag.next_tick is None:
        return True
    return schedule.condition is not None and deliveries.has_pending(turn.tx, dag_id)
