"""Filling the board from the store: at the start, and wherever a nudge points."""

from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.rules.shapes import Shape
from headwater.scheduler import assigning, attempts, freshness, policies, waiting
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.catalog import place_dag
from headwater.scheduler.turn import Turn
from headwater.store import callbacks, dags, events, gates, nudges, pools, runs, tasks


def fill_board(turn: Turn) -> None:
    for dag, definition in dags.list_defined(turn.tx):
        place_dag(turn.board, dag, Shape(definition))
    turn.board.may_have_queued.update(runs.dags_with_queued_runs(turn.tx))
    _read_pools(turn)
    policies.read_policies(turn, None)
    freshness.restore_freshness(turn)
    for run in runs.runs_in_state(turn.tx, RunState.RUNNING):
        place_run(turn, run)
    assigning.restore_assignments(turn)
    note_callbacks(turn, None)
    turn.board.gated = gates.gated_dags(turn.tx)
    attempts.dismiss_fenced(turn)


def place_run(turn: Turn, run: Run) -> None:
    instances = {instance.id: instance for instance in tasks.list_instances(turn.tx, run.id)}
    active = ActiveRun(run, turn.shape_of(run), instances)
    turn.board.add_run(active)
    turn.board.changed_runs[run.id] = run
    waiting.restore_waits(turn, active)


def note_callbacks(turn: Turn, dag_run_id: int | None) -> None:
    for callback in callbacks.owed_callbacks(turn.tx, dag_run_id):
        if callback.id not in turn.board.callbacks:
            turn.board.owe(callback)


def follow_nudges(turn: Turn) -> None:
    notes = nudges.take_nudges(turn.tx)
    if not notes:
        return
    for dag_id in dict.fromkeys(note.dag_id for note in notes if note.dag_id is not None):
        _read_dag(turn, dag_id)
    for dag_run_id in dict.fromkeys(note.dag_run_id for note in notes if note.dag_run_id):
        _read_run(turn, dag_run_id)
    if any(note.dag_run_id for note in notes):
        turn.board.gated = gates.gated_dags(turn.tx)
    turn.publish(events.list_recorded(turn.tx, (n.event_id for n in notes if n.event_id)))
    variables = {note.variable for note in notes if note.variable is not None}
    connections = {note.connection for note in notes if note.connection is not None}
    if variables or connections:
        turn.secrets_changed = True
        assigning.note_secrets_changed(turn)
        turn.afterwards(turn.situation.executor.secrets_changed, variables, connections)
    if nudges.Nudge() in notes:
        _read_pools(turn)
    attempts.dismiss_fenced(turn)


def _read_pools(turn: Turn) -> None:
    turn.board.pools = {pool.name: pool for pool in pools.list_pools(turn.tx)}


def _read_dag(turn: Turn, dag_id: str) -> None:
    dag = dags.get_dag(turn.tx, dag_id)
    if dag is not None:
        turn.board.triggers_changed |= dag.paused != turn.board.dags[dag_id].paused
        turn.board.dags[dag_id] = dag
        turn.board.may_have_queued.add(dag_id)
        turn.board.touch_dag(dag_id)


def _read_run(turn: Turn, dag_run_id: int) -> None:
    run = runs.get_run(turn.tx, dag_run_id)
    if run is None:
        return
    if (old := turn.board.runs.get(run.id)) is not None:
        waiting.forget_waits(turn, old, list(old.waits))
        turn.board.drop_run(run)
    turn.board.changed_runs[run.id] = run
    if run.state is RunState.RUNNING:
        place_run(turn, run)
    elif run.state is not RunState.QUEUED:
        callbacks.call_off_deadlines(turn.tx, run.id, turn.now)
    if turn.board.shapes[run.dag_id].definition.deadlines:
        note_callbacks(turn, run.id)
