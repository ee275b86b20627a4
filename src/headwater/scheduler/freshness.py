"""Noticing that an asset has gone silent, or is back, and writing the alerts that say so."""

from msgspec.structs import replace

from headwater.model.assets import ByAlias, ByUri
from headwater.model.freshness import Freshness, FreshnessChange
from headwater.model.happenings import FreshnessChanged
from headwater.model.runs import DagStatus
from headwater.rules import freshness as rules
from headwater.rules.hold_ups import Flow
from headwater.rules.policies import NO_POLICY
from headwater.scheduler import alerts, duties
from headwater.scheduler.turn import Turn
from headwater.store import assets, freshness


def restore_freshness(turn: Turn) -> None:
    """A one-off run watches no clock, and must not alert anybody."""
    if turn.situation.unattended:
        turn.board.freshness = freshness.list_freshness(turn.tx)
        for uri, state in turn.board.freshness.items():
            # One that is late has no alarm, and may have had an event that was never heard.
            turn.board.freshness_timers.set(uri, rules.alarm(state) or turn.now)
        turn.board.outbox_alarm = turn.now


def follow_rule(turn: Turn, uri: str) -> None:
    """The asset's policy may have changed."""
    board = turn.board
    rule = board.policies.get(uri, NO_POLICY).freshness if turn.situation.unattended else None
    old = board.freshness.get(uri)
    if rule == (old and old.rule):
        return
    if rule is None:
        del board.freshness[uri]
        board.freshness_timers.set(uri, None)
        freshness.forget_freshness(turn.tx, uri)
    elif old is None:
        [asset] = assets.find_assets(turn.tx, ByUri(uri))
        last_event_at = freshness.last_event_time(turn.tx, asset.id)
        told = next(iter(freshness.list_changes(turn.tx, uri, 1)), None)
        _move(turn, uri, rules.begin(rule, last_event_at, turn.now, told))
    elif not _is_put_off(turn, uri):
        _hear_events(turn)
        _move(turn, uri, rules.with_rule(board.freshness[uri], rule, turn.now))


def tend_freshness(turn: Turn) -> None:
    """Events go first, as those posted during downtime may have been in time.

    Deadlines wait for the first loads, which may change the rule or take it away.
    """
    board = turn.board
    if not board.freshness:
        return
    _hear_events(turn)
    board.overdue_assets.update(dict.fromkeys(board.freshness_timers.take_due(turn.now)))
    if board.overdue_assets and turn.situation.first_loads_done:
        overdue, board.overdue_assets = board.overdue_assets, {}
        for uri in filter(board.freshness.__contains__, overdue):
            if not _is_put_off(turn, uri):
                with turn.working_on(duties.of_freshness(uri)):
                    _catch_up(turn, uri)
                    _move(turn, uri, rules.at_time(board.freshness[uri], turn.now))
    if board.freshness_changes:
        _announce(turn)


def _is_put_off(turn: Turn, uri: str) -> bool:
    """One that is set aside is looked at when its rest is over."""
    if until := turn.rests_until(duties.of_freshness(uri)):
        turn.board.freshness_timers.set(uri, until)
    return until is not None


def _catch_up(turn: Turn, uri: str) -> None:
    """With what came while it was set aside, or was noted only on a board that was thrown away."""
    follow_rule(turn, uri)
    [asset] = assets.find_assets(turn.tx, ByUri(uri))
    if (last_event_at := freshness.last_event_time(turn.tx, asset.id)) is not None:
        _move(turn, uri, rules.after_event(turn.board.freshness[uri], last_event_at))


def _hear_events(turn: Turn) -> None:
    states = turn.board.freshness
    heard, turn.board.heard_events = turn.board.heard_events, []
    for event in heard:
        if (uri := event.asset.uri) in states and not _is_put_off(turn, uri):
            with turn.working_on(duties.of_freshness(uri)):
                _move(turn, uri, rules.before_event(states[uri], event.timestamp))
                _move(turn, uri, rules.after_event(states[uri], event.timestamp))


def _move(turn: Turn, uri: str, new: Freshness) -> None:
    board = turn.board
    old, board.freshness[uri] = board.freshness.get(uri), new
    board.freshness_timers.set(uri, rules.alarm(new))
    if new != old:
        freshness.keep_freshness(turn.tx, uri, new)
    if old is not None and rules.is_news(old, new):
        [asset] = assets.find_assets(turn.tx, ByUri(uri))
        board.freshness_changes.append(
            FreshnessChange(
                uri, asset.name, new.state, new.since, old.rule, old.due_at, new.last_event_at
            )
        )


def _announce(turn: Turn) -> None:
    """In the transaction that changed the state, so that each change alerts exactly once."""
    changes, turn.board.freshness_changes = turn.board.freshness_changes, []
    with turn.working_on(duties.of_freshness(changes[0].uri)):
        flow = turn.board.flow = turn.board.flow or _flow(turn)
    for bare in changes:
        with turn.working_on(duties.of_freshness(bare.uri)):
            change = replace(bare, held_up=flow.held_up_by(bare.uri))
            alerts.queue_alerts(turn, freshness.record_change(turn.tx, change), change.uri)
        turn.happenings.append(FreshnessChanged(turn.now, change))


def _flow(turn: Turn) -> Flow:
    board = turn.board
    present = (dag.dag_id for dag in board.dags.values() if dag.status is not DagStatus.REMOVED)
    aliases = {
        link.pointer for link in assets.list_links(turn.tx) if isinstance(link.pointer, ByAlias)
    }
    return Flow(
        (board.shapes[dag_id].definition for dag_id in present),
        assets.list_assets(turn.tx),
        {alias.value: assets.find_assets(turn.tx, alias) for alias in aliases},
    )
