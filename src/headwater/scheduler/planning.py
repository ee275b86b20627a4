"""Starting a DAG's runs: queued ones first, then those that its clock and its events call for."""

from collections import deque
from datetime import datetime

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.events import Delivery
from headwater.model.happenings import RunStarted, Trouble
from headwater.model.runs import Dag, DagStatus, Run
from headwater.model.states import RunState
from headwater.model.timetables import CustomTimetable, Tick
from headwater.rules import dating, listening, run_creation
from headwater.rules.clocks import next_tick
from headwater.rules.run_creation import Batch
from headwater.scheduler import catalog, questions, routing
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.launching import launch_run
from headwater.scheduler.mirror import note_callbacks, place_run
from headwater.scheduler.turn import Turn
from headwater.store import backfills, deliveries, runs

_RUNS_PER_LOOK = 256


def settle_dag(turn: Turn, dag_id: str) -> None:
    board = turn.board
    dag = board.dags[dag_id]
    board.dag_timers.set(dag_id, None)
    if dag.status is DagStatus.REMOVED:
        catalog.expire_removed(turn, dag)
    if dag.status is not DagStatus.LOADED or not turn.is_loaded(dag) or turn.situation.draining:
        return
    _wind_clock(turn, dag)
    if run_creation.standstill(dag):
        return
    queued, alarm = _start_queued(turn, dag) if dag_id in board.may_have_queued else (0, None)
    room = run_creation.run_limit(board.shapes[dag_id].definition) - queued
    room -= _count_running(turn, dag_id, None)
    if room > 0:
        _create_runs(turn, dag_id, min(room, _RUNS_PER_LOOK))
    tick = board.dags[dag_id].next_tick
    if tick is not None and tick.run_after > turn.now:
        alarm = min(alarm or tick.run_after, tick.run_after)
    board.dag_timers.set(dag_id, alarm)


def _count_running(turn: Turn, dag_id: str, backfill_id: int | None) -> int:
    board = turn.board
    return sum(board.runs[i].run.backfill_id == backfill_id for i in board.runs_by_dag[dag_id])


def _wind_clock(turn: Turn, dag: Dag) -> None:
    schedule = turn.board.shapes[dag.dag_id].definition.schedule
    if dag.next_tick or not schedule.timetable or not turn.situation.unattended:
        return
    if isinstance(schedule.timetable, CustomTimetable):
        questions.ask_next_tick(turn, dag)
        return
    if dag.clock_error:
        return
    try:
        turn.save_dag(replace(dag, next_tick=next_tick(schedule, dag.last_tick, turn.now)))
    except (ValueError, OverflowError) as error:
        turn.save_dag(replace(dag, clock_error=str(error)))
        turn.happenings.append(Trouble(turn.now, f"The clock of {dag.dag_id} stopped: {error}"))


def _start_queued(turn: Turn, dag: Dag) -> tuple[int, datetime | None]:
    """Gives how many due runs stay queued outside backfills, and when the next one falls due."""
    counts = runs.count_queued_runs(turn.tx, dag.dag_id)
    if not counts:
        turn.board.may_have_queued.discard(dag.dag_id)
    held, alarm = 0, None
    for backfill_id in counts:
        limit = run_creation.run_limit(turn.board.shapes[dag.dag_id].definition)
        backwards = False
        if backfill_id is not None:
            backfill = backfills.get_backfill(turn.tx, backfill_id)
            limit, backwards = backfill.max_active_runs, backfill.backwards
        room = max(limit - _count_running(turn, dag.dag_id, backfill_id), 0)
        for run in runs.queued_runs(turn.tx, dag.dag_id, backfill_id, room, backwards):
            if backfill_id is None and run.run_after > turn.now:
                alarm = min(alarm or run.run_after, run.run_after)
            elif questions.lacks_interval(turn, run):
                held += 1
            else:
                _start(turn, run)
    return held, alarm


def _start(turn: Turn, queued: Run) -> None:
    run = replace(queued, state=RunState.RUNNING, start_date=turn.now, end_date=None, reason=None)
    runs.move_run(turn.tx, queued, run)
    place_run(turn, run)
    turn.happenings.append(RunStarted(turn.now, run))


def _create_runs(turn: Turn, dag_id: str, room: int) -> None:
    schedule = turn.board.shapes[dag_id].definition.schedule
    batches = deque(run_creation.event_batches(schedule, _pending(turn, dag_id, schedule, room)))
    for _ in range(room):
        dag = turn.board.dags[dag_id]
        due = run_creation.due_tick(schedule, dag, turn.now)
        tick, batch = run_creation.next_start(schedule, due, batches[0] if batches else None)
        if tick is not None:
            launched = _run_tick(turn, dag, schedule, tick, batch)
        elif batch is not None:
            launched = _run_batch(turn, dag, schedule, batch)
        else:
            return
        if batch is not None and launched:
            batches.popleft()
    turn.board.dirty_dags[dag_id] = None


def _pending(turn: Turn, dag_id: str, schedule: Schedule, room: int) -> list[Delivery]:
    """The deliveries worth judging. A long queue is read only as far as it can be used."""
    tx = turn.tx
    one_each = not (schedule.batch or schedule.gated or schedule.partitioning)
    if not one_each:
        inputs = deliveries.pending_inputs(tx, dag_id)
        met = schedule.condition and run_creation.evaluate_inputs(schedule.condition, inputs).met
        if not inputs or not (met or run_creation.has_strays(schedule, inputs)):
            return []
    pending = deliveries.pending_deliveries(tx, dag_id, room if one_each else None)
    if strays := run_creation.strays(schedule, pending):
        ids = [delivery.id for delivery in strays]
        deliveries.drop_deliveries(tx, ids, listening.NO_LONGER_LISTENING, turn.now)
        turn.board.dirty_dags[dag_id] = None
        return []
    if schedule.partitioning and routing.route_pending(turn, schedule.partitioning, pending):
        return deliveries.pending_deliveries(tx, dag_id)
    return pending


def _run_tick(turn: Turn, dag: Dag, schedule: Schedule, tick: Tick, batch: Batch | None) -> bool:
    """A date that already has a run, such as a manual one, is not run again."""
    draft = dating.clock_run(dag, schedule, tick, turn.now)
    clash = runs.find_run(turn.tx, dag.dag_id, draft.run_id, draft.logical_date)
    if clash is not None and draft.logical_date not in (None, clash.logical_date):
        draft = replace(draft, run_id=f"{draft.run_id}__{draft.order_date.isoformat()}")
        clash = runs.find_run(turn.tx, dag.dag_id, draft.run_id, draft.logical_date)
    if clash is None:
        _launch(turn, draft, batch)
    turn.save_dag(replace(dag, last_tick=tick, next_tick=None))
    _wind_clock(turn, turn.board.dags[dag.dag_id])
    return clash is None


def _run_batch(turn: Turn, dag: Dag, schedule: Schedule, batch: Batch) -> bool:
    clashes = 0
    while True:
        draft = dating.event_run(dag, schedule, batch, turn.now, clashes)
        if runs.find_run(turn.tx, dag.dag_id, draft.run_id, draft.logical_date) is None:
            _launch(turn, draft, batch)
            return True
        clashes += 1


def _launch(turn: Turn, draft: Run, batch: Batch | None) -> None:
    shape = turn.board.shapes[draft.dag_id]
    run, instances = launch_run(turn.tx, shape, draft)
    active = ActiveRun(run, shape, {instance.id: instance for instance in instances})
    if batch is not None:
        deliveries.consume_deliveries(turn.tx, [d.id for d in batch.deliveries], run.id, turn.now)
        active.hand_off_from = None if shape.definition.schedule.gated else batch.newest
    turn.board.add_run(active)
    turn.board.changed_runs[run.id] = run
    if shape.definition.deadlines:
        note_callbacks(turn, run.id)
    turn.happenings.append(RunStarted(turn.now, run, batch.events if batch else ()))
