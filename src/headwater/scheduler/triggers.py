"""Keeping the one trigger process busy with the deferred tasks' triggers and the asset watchers."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from headwater.model.assets import AssetDefinition, ByUri, Watcher
from headwater.model.base import decode, encode
from headwater.model.errors import ConflictError, InvalidError
from headwater.model.events import NewEvent
from headwater.model.happenings import Trouble
from headwater.model.jobs import CancelTrigger, StartTrigger, TriggerFired
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.model.logs import task_log, watcher_log
from headwater.model.notices import NotForked
from headwater.model.runs import DagStatus
from headwater.model.waits import TriggerWait
from headwater.rules.conditions import pointers_to
from headwater.scheduler import duties, waiting
from headwater.scheduler.outside_events import record_outside_event
from headwater.scheduler.turn import Turn
from headwater.store import assets

_KEY_IN_PAYLOAD = "Idempotency-Key"
_REST_AFTER_A_CRASH = timedelta(seconds=1)
_LINGER = timedelta(seconds=10)
"""It ends when it has been idle this long, so the next one imports the triggers' code afresh."""


@dataclass(frozen=True, slots=True)
class Triggerer:
    def on_forked(self, turn: Turn, ticket: int) -> None:
        turn.roster.triggers_sent = frozenset()
        turn.board.triggers_changed = True

    def on_not_forked(self, turn: Turn, notice: NotForked) -> None:
        self.on_exit(turn, f"could not be started: {notice.reason}")

    def on_report(self, turn: Turn, ticket: int, report: TriggerFired) -> None:
        kind, _, rest = report.key.partition(":")
        if kind == "asset":
            _record_sighting(turn, rest.partition(":")[2], report)
            return
        dag_run_id, instance_id, attempt = map(int, rest.split(":"))
        active = turn.board.runs.get(dag_run_id)
        if (
            active
            and instance_id in active.waits
            and active.instances[instance_id].attempt == attempt
        ):
            with turn.working_on((active.run.dag_id, active.run.run_id)):
                waiting.wake(turn, active, instance_id, payload=report.payload, error=report.error)

    def on_overdue(self, turn: Turn, ticket: int) -> None:
        turn.board.triggers_changed = True

    def on_exit(self, turn: Turn, how: str) -> None:
        turn.roster.triggerer_rests_until = turn.now + _REST_AFTER_A_CRASH
        turn.happenings.append(Trouble(turn.now, f"The trigger process {how}. It is restarted."))


def _record_sighting(turn: Turn, uri: str, report: TriggerFired) -> None:
    problem = report.error
    if report.payload is not None and len(report.payload) > MAX_EXTRA_BYTES:
        problem = f"its payload is past the limit of {MAX_EXTRA_BYTES:,} bytes for an extra"
    if problem is not None:
        turn.happenings.append(Trouble(turn.now, f"A watcher of {uri} failed: {problem}"))
        return
    payload = decode(report.payload or "null", Any)
    new = NewEvent(ByUri(uri), extra={"from_trigger": True, "payload": payload})
    [asset] = assets.find_assets(turn.tx, new.asset)
    given = payload.get(_KEY_IN_PAYLOAD) if isinstance(payload, dict) else None
    key = None if given is None else f"watcher:{asset.id}:{given}"
    try:
        receipt = record_outside_event(turn.tx, asset, new, key, turn.now)
    except (InvalidError, ConflictError) as error:
        turn.happenings.append(Trouble(turn.now, f"A watcher's event was refused. {error}"))
        return
    turn.publish([] if receipt.is_repeat else [receipt.recorded])


def tend_triggers(turn: Turn) -> None:
    roster, board = turn.roster, turn.board
    if board.triggers_alarm is not None and board.triggers_alarm <= turn.now:
        board.triggers_alarm, board.triggers_changed = None, True
    if roster.triggerer_rests_until is not None:
        if roster.triggerer_rests_until > turn.now:
            return
        roster.triggerer_rests_until, turn.board.triggers_changed = None, True
    if not turn.board.triggers_changed or turn.situation.draining:
        return
    board.triggers_changed = False
    if not _is_put_off(turn, duties.TRIGGERS):
        with turn.working_on(duties.TRIGGERS):
            _send_changes(turn)


def _is_put_off(turn: Turn, duty: duties.Duty) -> bool:
    if until := turn.rests_until(duty):
        turn.board.triggers_alarm = min(until, turn.board.triggers_alarm or until)
    return until is not None


def _send_changes(turn: Turn) -> None:
    roster = turn.roster
    starts: list[_TaskTrigger | _AssetTrigger] = [*_for_tasks(turn), *_for_watchers(turn)]
    wanted = {start.key: start for start in starts}
    posts = roster.posts.items()
    ticket = next((t for t, p in posts if isinstance(p.work, Triggerer) and not p.done), None)
    if ticket is None:
        if wanted:
            turn.hire(Triggerer(), None)
    elif roster.posts[ticket].process is not None:
        for key in sorted(roster.triggers_sent - wanted.keys()):
            turn.send(ticket, CancelTrigger(key), None)
        for key in [key for key in wanted if key not in roster.triggers_sent]:
            turn.send(ticket, wanted[key].build(turn), None)
        roster.triggers_sent = frozenset(wanted)
        turn.set_deadline(ticket, None if wanted else _LINGER)


@dataclass(frozen=True, slots=True)
class _TaskTrigger:
    key: str
    dag_run_id: int
    instance_id: int
    wait: TriggerWait

    def build(self, turn: Turn) -> StartTrigger:
        active = turn.board.runs[self.dag_run_id]
        instance = active.instances[self.instance_id]
        with turn.working_on((active.run.dag_id, active.run.run_id)):
            log = task_log(turn.situation.settings.home, active.run, instance)
        return StartTrigger(self.key, self.wait.trigger, log, active.run, instance)


@dataclass(frozen=True, slots=True)
class _AssetTrigger:
    key: str
    uri: str
    watcher: Watcher

    def build(self, turn: Turn) -> StartTrigger:
        with turn.working_on(duties.of_watcher(self.uri)):
            log = watcher_log(turn.situation.settings.home, self.uri)
            asset = assets.find_assets(turn.tx, ByUri(self.uri))[0]
        return StartTrigger(self.key, self.watcher.trigger, log, asset=asset)


def _for_tasks(turn: Turn) -> Iterator[_TaskTrigger]:
    for dag_run_id, active in turn.board.runs.items():
        for instance_id, wait in active.waits.items():
            if isinstance(wait, TriggerWait):
                key = f"task:{dag_run_id}:{instance_id}:{active.instances[instance_id].attempt}"
                yield _TaskTrigger(key, dag_run_id, instance_id, wait)


def _for_watchers(turn: Turn) -> Iterator[_AssetTrigger]:
    """A watcher runs while a DAG that is not paused listens to its asset."""
    board = turn.board
    for dag_id in sorted(board.with_watchers) if turn.situation.unattended else ():
        dag = board.dags[dag_id]
        if dag.status is DagStatus.REMOVED or not turn.is_loaded(dag):
            continue
        for asset in board.shapes[dag_id].definition.assets:
            if not asset.watchers or _is_put_off(turn, duties.of_watcher(asset.uri)):
                continue
            for watcher in asset.watchers if _is_heard(turn, asset) else ():
                call = (watcher.trigger.classpath, watcher.trigger.kwargs)
                digest = hashlib.sha256(encode(call)).hexdigest()[:16]
                yield _AssetTrigger(f"asset:{digest}:{asset.uri}", asset.uri, watcher)


def _is_heard(turn: Turn, asset: AssetDefinition) -> bool:
    listeners = (
        turn.board.dags[dag_id]
        for pointer in pointers_to(asset.uri, asset.name)
        for dag_id in turn.board.listeners.get(pointer, ())
    )
    return any(not dag.paused and dag.status is not DagStatus.REMOVED for dag in listeners)
