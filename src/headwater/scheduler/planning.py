"""Starting a DAG's runs: queued ones first, then those that its clock and its events call for."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.happenings import RunStarted, Trouble
from headwater.model.options import Gathering
from headwater.model.runs import Dag, DagStatus, Run
from headwater.model.states import RunState
from headwater.model.timetables import CustomTimetable, Tick
from headwater.rules import dating, gathering, run_creation
from headwater.rules.clocks import next_tick
from headwater.rules.gathering import Batch, Group
from headwater.scheduler import catalog, intake, questions, restarting
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.launching import launch_run
from headwater.scheduler.mirror import note_callbacks, place_run
from headwater.scheduler.turn import Turn
from headwater.store import backfills, deliveries, gates, lulls, runs

_RUNS_PER_LOOK = 256
_PLAIN = Gathering()


def end_bursts(turn: Turn) -> None:
    """In a one-off run with nothing under way, no more events can come, so none are awaited."""
    for dag_id, shape in turn.board.shapes.items():
        if shape.definition.schedule.gathering.debounce is not None:
            settle_dag(turn, dag_id, hurry=True)


def settle_dag(turn: Turn, dag_id: str, hurry: bool = False) -> None:
    board = turn.board
    dag = board.dags[dag_id]
    board.dag_timers.set(dag_id, None)
    board.with_room.discard(dag_id)
    if dag.status is DagStatus.REMOVED:
        catalog.expire_removed(turn, dag)
    if dag.status is not DagStatus.LOADED or turn.situation.draining:
        return
    if not turn.is_loaded(dag):
        restarting.call_for_file(turn, dag)
        return
    _wind_clock(turn, dag)
    _set_round(turn, dag_id, ran=False)
    if run_creation.standstill(dag):
        return
    queued, alarm = _start_queued(turn, dag) if dag_id in board.may_have_queued else (0, None)
    definition = board.shapes[dag_id].definition
    room = run_creation.run_limit(definition) - queued - _count_running(turn, dag_id, None)
    room = min(room, _RUNS_PER_LOOK)
    groups = intake.sort_deliveries(turn, dag_id, room, hurry)
    is_plain = definition.schedule.gathering == _PLAIN and not definition.schedule.partitioning
    if _create_runs(turn, dag_id, groups, room) and is_plain:
        board.with_room.add(dag_id)
    tick = board.dags[dag_id].next_tick
    alarms = (
        alarm,
        tick and tick.run_after,
        gathering.next_change(definition.schedule, groups, turn.now),
    )
    board.dag_timers.set(dag_id, min((at for at in alarms if at and at > turn.now), default=None))


def _set_round(turn: Turn, dag_id: str, ran: bool) -> None:
    """No run is owed for a deadline that passes during a pause."""
    dag = turn.board.dags[dag_id]
    schedule = turn.board.shapes[dag_id].definition.schedule
    ends = None
    if not dag.paused and turn.situation.unattended:
        ends = gathering.round_end(schedule, dag.round_ends, ran, turn.now)
    if ends != dag.round_ends:
        turn.save_dag(replace(dag, round_ends=ends))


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
            limit = 0 if backfill.paused else backfill.max_active_runs
            backwards = backfill.backwards
        room = max(limit - _count_running(turn, dag.dag_id, backfill_id), 0)
        if limit and not room:
            _make_way_for_the_past(turn, dag.dag_id, backfill_id)
        for run in runs.queued_runs(turn.tx, dag.dag_id, backfill_id, room, backwards):
            if backfill_id is None and run.run_after > turn.now:
                alarm = min(alarm or run.run_after, run.run_after)
            elif questions.lacks_interval(turn, run):
                held += 1
            else:
                _start(turn, run)
    return held, alarm


def _make_way_for_the_past(turn: Turn, dag_id: str, backfill_id: int | None) -> None:
    """A run that only waits for earlier ones gives its place to the first, or neither could end."""
    board = turn.board
    settled = (board.runs[i] for i in board.runs_by_dag[dag_id] if board.is_settled(i))
    idle = [a.run for a in settled if a.run.backfill_id == backfill_id and a.waits_for_the_past]
    if not idle:
        return
    last = max(idle, key=lambda run: (run.order_date, run.id))
    first = runs.earliest_due_run(turn.tx, dag_id, backfill_id, turn.now)
    if first is None or (first.order_date, first.id) > (last.order_date, last.id):
        return
    if not questions.lacks_interval(turn, first):
        queued = replace(last, state=RunState.QUEUED, start_date=None)
        runs.move_run(turn.tx, last, queued)
        board.drop_run(queued)
        board.changed_runs[queued.id] = queued
        _start(turn, first)


def _start(turn: Turn, queued: Run) -> None:
    run = replace(queued, state=RunState.RUNNING, start_date=turn.now, end_date=None, reason=None)
    runs.move_run(turn.tx, queued, run)
    if any(queued.dag_id in followers for followers in turn.board.gated.values()):
        gates.lift_gates(turn.tx, run.id)
    place_run(turn, run)
    turn.happenings.append(RunStarted(turn.now, run))


def _create_runs(turn: Turn, dag_id: str, groups: Sequence[Group], room: int) -> bool:
    """Whether room is left."""
    schedule = turn.board.shapes[dag_id].definition.schedule
    batches = gathering.batches_of(schedule, groups, turn.now)
    waiting = next(batches, None)
    for _ in range(room):
        dag = turn.board.dags[dag_id]
        due = run_creation.due_tick(schedule, dag, turn.now)
        tick, batch = run_creation.next_start(schedule, due, waiting, dag.last_tick)
        if tick is not None:
            launched = _run_tick(turn, dag, schedule, tick, batch)
        elif batch is not None:
            launched = _run_batch(turn, dag, schedule, batch)
        else:
            return True
        if batch is not None and launched:
            waiting = next(batches, None)
            _set_round(turn, dag_id, ran=True)
            if schedule.gathering != _PLAIN:
                turn.board.dirty_dags[dag_id] = None
    if room > 0:
        turn.board.dirty_dags[dag_id] = None
    return False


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
    schedule = shape.definition.schedule
    draft = draft if batch is None else dating.with_inputs(draft, schedule, batch)
    run, instances = launch_run(turn.tx, shape, draft)
    active = ActiveRun(run, shape, {instance.id: instance for instance in instances})
    if batch is not None:
        _consume(turn, run, schedule, batch)
        active.events, active.events_read_at = batch.events, turn.now
        if batch.deliveries and not (schedule.gated or batch.deadline):
            active.hand_off_from = batch.deliveries[-1].arrived
    turn.board.add_run(active)
    turn.board.changed_runs[run.id] = run
    if shape.definition.deadlines:
        note_callbacks(turn, run.id)
    turn.happenings.append(RunStarted(turn.now, run, batch.events if batch else ()))


def _consume(turn: Turn, run: Run, schedule: Schedule, batch: Batch) -> None:
    ids = [delivery.id for delivery in batch.deliveries]
    deliveries.consume_deliveries(turn.tx, ids, run.id, turn.now, batch.key)
    deliveries.carry_events(turn.tx, batch.carried, run, turn.now)
    # A matched value's lulls stay, as a correction of that value needs them too.
    if schedule.gathering.count_skips and schedule.gathering.match is None:
        lulls.forget_lulls(turn.tx, run.dag_id, batch.key)
