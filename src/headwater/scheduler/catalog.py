"""Keeping the stored DAGs in step with what the files define."""

from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.findings import LoadError
from headwater.model.happenings import FileChanged
from headwater.model.jobs import AskRoutes, AskTicks
from headwater.model.loading import FileLoad
from headwater.model.runs import Dag, DagStatus
from headwater.rules import listening
from headwater.rules.catalog import duplicate_error, owner_of, with_moved_start
from headwater.rules.conditions import inputs_of
from headwater.rules.policies import without_urls
from headwater.rules.shapes import Shape
from headwater.rules.silencing import unsilenced
from headwater.scheduler.board import Board
from headwater.scheduler.policies import apply_policies
from headwater.scheduler.turn import Situation, Turn
from headwater.store import assets, dags, deliveries, events, listeners

REMOVAL_GRACE = timedelta(hours=24)
"""How long events are kept for a DAG whose file is gone, in case it comes back."""


def place_dag(board: Board, dag: Dag, shape: Shape) -> None:
    if old := board.dags.get(dag.dag_id):
        board.dags_by_file[old.file].discard(dag.dag_id)
        for pointer in inputs_of(board.shapes[dag.dag_id].definition.schedule.condition):
            board.listeners[pointer].discard(dag.dag_id)
    board.dags[dag.dag_id] = dag
    board.shapes[dag.dag_id] = shape
    board.shelves.pop(dag.dag_id, None)
    board.dags_by_file[dag.file].add(dag.dag_id)
    for pointer in inputs_of(shape.definition.schedule.condition):
        board.listeners[pointer].add(dag.dag_id)
    if any(asset.watchers for asset in shape.definition.assets):
        board.with_watchers.add(dag.dag_id)
    board.triggers_changed = True
    board.touch_dag(dag.dag_id)


def apply_load(turn: Turn, file: str, load: FileLoad | None) -> None:
    """Take in a file's latest import, or with None its removal."""
    before = _note_load(turn.situation, file, load)
    turn.undoings.append(partial(_note_load, turn.situation, file, before))
    turn.board.flow = None
    defined = {definition.dag_id: definition for definition in load.dags} if load else {}
    files, versions = {file}, _versions_in(turn.board, file)
    for dag_id in sorted(turn.board.dags_by_file[file] | defined.keys()):
        _resolve(turn, dag_id, file, defined.get(dag_id))
        files |= turn.situation.claimants.get(dag_id, set())
    apply_policies(turn, file, load)
    is_old_news = file in turn.situation.late_at_start and versions == _versions_in(
        turn.board, file
    )
    for each in sorted(files):
        change = _record_file(turn, each)
        # The background imports of a restart would otherwise print a line for every file.
        if not is_old_news or each != file or change.removed or change.errors or change.findings:
            turn.happenings.append(change)


def _versions_in(board: Board, file: str) -> set[tuple[int, DagStatus]]:
    return {(board.dags[i].version_id, board.dags[i].status) for i in board.dags_by_file[file]}


def _note_load(situation: Situation, file: str, load: FileLoad | None) -> FileLoad | None:
    """Gives the one before."""
    before = situation.loads.pop(file, None)
    for definition in before.dags if before else ():
        situation.claimants[definition.dag_id].discard(file)
    if load is not None:
        situation.loads[file] = load
        for definition in load.dags:
            situation.claimants.setdefault(definition.dag_id, set()).add(file)
    return before


def _resolve(turn: Turn, dag_id: str, file: str, offered: DagDefinition | None) -> None:
    loads = turn.situation.loads
    known = turn.board.dags.get(dag_id)
    claimants = set(turn.situation.claimants.get(dag_id, ()))
    if known is not None and _may_still_define(turn, known):
        claimants.add(known.file)
    owner = owner_of(claimants, known.file if known else None)
    if owner is not None and owner in turn.situation.claimants.get(dag_id, ()):
        if offered is None or owner != file:
            offered = next(d for d in loads[owner].dags if d.dag_id == dag_id)
        _register(turn, offered, known)
    elif known is not None and (owner is None or owner in loads):
        _withdraw(turn, known, DagStatus.REMOVED if owner is None else DagStatus.BROKEN)


def _may_still_define(turn: Turn, known: Dag) -> bool:
    """Its file is there, and has either yet to load or failed to."""
    if known.status is DagStatus.REMOVED:
        return False
    load = turn.situation.loads.get(known.file)
    if load is None:
        return known.file in (turn.situation.executor.files() or ())
    return any(error.dag_id in (None, known.dag_id) for error in load.errors)


def _register(turn: Turn, definition: DagDefinition, known: Dag | None) -> None:
    tx, board = turn.tx, turn.board
    for kind in (AskTicks, AskRoutes):
        board.quiet_until.pop((definition.dag_id, kind), None)
    version_id, definition = _keep_version(turn, without_urls(definition), known)
    before = board.shapes[known.dag_id].definition if known else None
    is_same = known and known.version_id == version_id and before == definition
    if known and is_same and known.status is DagStatus.LOADED:
        turn.save_dag(replace(known, clock_error=None))
        board.triggers_changed = True
        board.touch_dag(known.dag_id)
        return
    old = before.schedule if before else None
    dag = known or Dag(definition.dag_id, "", 0, paused=_starts_paused(turn, definition))
    dag = replace(dag, file=definition.file, version_id=version_id, clock_error=None)
    if known is None or known.status is not DagStatus.LOADED:
        dag = replace(dag, status=DagStatus.LOADED, status_since=turn.now)
    if old is None or not _keeps_tick(turn, dag, old, definition.schedule):
        dag = replace(dag, next_tick=None)
    if old is not None and old.gathering.wait_until != definition.schedule.gathering.wait_until:
        dag = replace(dag, round_ends=None)
    dags.register_dag(tx, dag, definition)
    for asset in definition.assets:
        assets.declare_asset(tx, asset, turn.now)
    assets.link_dag(tx, definition)
    place_dag(board, dag, Shape(definition))
    _deliver_missed(turn, dag, old, definition.schedule)


def _keep_version(turn: Turn, new: DagDefinition, known: Dag | None) -> tuple[int, DagDefinition]:
    """A `start_date` that moves while the file's text stays the same makes no new version."""
    source = dags.keep_source(turn.tx, turn.situation.loads[new.file].source)
    if known is not None:
        revised = with_moved_start(turn.board.shapes[known.dag_id].definition, new)
        if revised and dags.revise_version(turn.tx, known.version_id, revised, source):
            return known.version_id, revised
    return dags.keep_version(turn.tx, new, source, turn.now), new


def _keeps_tick(turn: Turn, dag: Dag, old: Schedule, new: Schedule) -> bool:
    """A tick outlives a reload, even one that moves a `start_date` that stays before it."""
    if dag.next_tick is None or any(
        getattr(old, name) != getattr(new, name)
        for name in ("timetable", "end_date", "zone", "catchup_clock")
    ):
        return False
    if old.start_date == new.start_date:
        return True
    tick = dag.next_tick
    start = tick.logical_date or tick.run_after
    return tick.run_after <= turn.now and (new.start_date is None or new.start_date <= start)


def _starts_paused(turn: Turn, definition: DagDefinition) -> bool:
    if not turn.situation.unattended:
        return False
    if definition.paused_upon_creation is None:
        return not turn.situation.settings.unpause
    return definition.paused_upon_creation


def _deliver_missed(turn: Turn, dag: Dag, old: Schedule | None, schedule: Schedule) -> None:
    """Give a new listener the history that it asks for.

    A file that was there at the start is owed what was recorded while it was still loading.
    """
    heard = inputs_of(old.condition) if old else ()
    if schedule.catchup_events:
        heard, since = heard if old and old.catchup_events else (), None
    elif dag.file in turn.situation.late_at_start or not turn.situation.first_loads_done:
        since = turn.situation.began
    else:
        return
    if new := [pointer for pointer in inputs_of(schedule.condition) if pointer not in heard]:
        missed = events.undelivered_events(turn.tx, dag.dag_id, new, since)
        listener = listeners.Listener(dag.dag_id, dag.paused, schedule)
        for event in missed:
            listeners.deliver_to(turn.tx, event, [listener], event.timestamp)


def _withdraw(turn: Turn, dag: Dag, status: DagStatus) -> None:
    if dag.status is not status:
        turn.save_dag(replace(dag, status=status, status_since=turn.now))
        if status is DagStatus.REMOVED:
            definition = turn.board.shapes[dag.dag_id].definition
            assets.link_dag(turn.tx, replace(definition, tasks=()))
    turn.board.triggers_changed = True
    turn.board.touch_dag(dag.dag_id)


def expire_removed(turn: Turn, dag: Dag) -> None:
    """Stop keeping events for a DAG that has stayed away."""
    expires_at = (dag.status_since or turn.now) + REMOVAL_GRACE
    if expires_at > turn.now:
        turn.board.dag_timers.set(dag.dag_id, expires_at)
        return
    assets.unlink_dag(turn.tx, dag.dag_id)
    pending = [delivery.id for delivery in deliveries.pending_deliveries(turn.tx, dag.dag_id)]
    deliveries.drop_deliveries(turn.tx, pending, listening.REMOVED, turn.now)


def _record_file(turn: Turn, file: str) -> FileChanged:
    load = turn.situation.loads.get(file)
    if load is None:
        dags.forget_file(turn.tx, file)
        return FileChanged(turn.now, file, removed=True)
    owned: list[str] = []
    errors: list[LoadError] = list(load.errors)
    for definition in load.dags:
        owner = turn.board.dags[definition.dag_id].file
        if owner == file:
            owned.append(definition.dag_id)
        else:
            errors.append(duplicate_error(definition, owner))
    ignored = turn.situation.settings.ignore_findings
    findings = tuple(unsilenced(load.findings, {file: load.source}, ignored))
    dags.record_file(turn.tx, dags.FileState(file, tuple(errors), findings, turn.now))
    return FileChanged(turn.now, file, tuple(owned), tuple(errors), findings)


def forget_absent_files(turn: Turn) -> None:
    """Those that were removed while no scheduler ran."""
    present = set(turn.situation.executor.files() or ())
    stored = {state.file for state in dags.list_files(turn.tx)}
    for file in sorted(stored - present - turn.situation.loads.keys()):
        apply_load(turn, file, None)
