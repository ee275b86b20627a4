"""Sending chosen past events to one consumer, as new deliveries."""

import shlex
from collections.abc import Sequence
from datetime import date, datetime

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.definitions import Schedule
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.events import Event
from headwater.operations.lookup import require_asset, runnable_dag
from headwater.rules import listening
from headwater.rules.conditions import describe_condition, inputs_of
from headwater.rules.gathering import pointers_of
from headwater.store import fates
from headwater.store.database import Transaction
from headwater.store.listeners import Listener, redeliver
from headwater.store.nudges import Nudge, leave_nudge

MAX_REPLAYED_EVENTS = 100_000


class ReplayRequest(Record, frozen=True):
    """Either `event_ids`, or the events that fit all of the rest. Ranges include their ends."""

    dag_id: str
    event_ids: tuple[int, ...] = ()
    asset: str | None = None
    """A name or a URI."""
    since: datetime | None = None
    until: datetime | None = None
    from_date: date | None = None
    to_date: date | None = None
    dropped: bool = False
    """Only those that were dropped for this DAG, and that it has not been sent again."""
    reason: str | None = None
    """Part of the reason that they were dropped with."""


class LeftOut(Record, frozen=True):
    event: Event
    reason: str


class Replay(Record, frozen=True):
    listener: Listener
    events: tuple[Event, ...]
    """Oldest first."""
    left_out: tuple[LeftOut, ...] = ()


class DroppedInPause(Record, frozen=True):
    count: int
    command: str
    """It replays exactly these."""


def plan_replay(tx: Transaction, request: ReplayRequest) -> Replay:
    """An event that is named by id, and that the DAG could never take, refuses the whole."""
    known = runnable_dag(tx, request.dag_id)
    schedule = known.definition.schedule
    if schedule.condition is None:
        raise InvalidError(
            f"DAG {request.dag_id!r} is not scheduled on assets, so it takes no events. "
            f"`headwater dags trigger {request.dag_id}` runs it."
        )
    _check(request)
    chosen = _named(tx, request.event_ids) if request.event_ids else _fitting(tx, request, schedule)
    pending = fates.pending_event_ids(tx, request.dag_id)
    sent, left_out = [], []
    for event in chosen:
        reason = _never_taken(schedule, event)
        if reason and request.event_ids:
            raise InvalidError(f"DAG {request.dag_id!r} cannot take event {event.id}: {reason}.")
        if reason or event.id in pending:
            left_out.append(LeftOut(event, reason or "it is pending for the DAG already"))
        else:
            sent.append(event)
    return Replay(
        Listener(request.dag_id, known.dag.paused, schedule), tuple(sent), tuple(left_out)
    )


def apply_replay(tx: Transaction, plan: Replay, now: datetime) -> None:
    """In the transaction that planned it. A paused DAG keeps them until it is unpaused."""
    for event in plan.events:
        redeliver(tx, event, plan.listener, now)
    leave_nudge(tx, Nudge(plan.listener.dag_id))


def dropped_in_pause(tx: Transaction, dag_id: str, since: datetime | None) -> DroppedInPause | None:
    losses = fates.lost_since_unpause(tx, dag_id, listening.PAUSED, since)
    if losses is None:
        return None
    span = f"--since {losses.first.isoformat()} --until {losses.last.isoformat()}"
    command = f"headwater events replay {shlex.quote(dag_id)} --dropped --reason paused {span}"
    return DroppedInPause(losses.count, command)


def _check(request: ReplayRequest) -> None:
    filters = replace(request, event_ids=()) != ReplayRequest(request.dag_id)
    if request.event_ids and filters:
        raise InvalidError("Choose events by id or by the other options, not by both.")
    if not (request.event_ids or request.asset is not None or request.dropped):
        raise InvalidError("Say which events: by id, with --asset, or with --dropped.")
    if request.reason is not None and not request.dropped:
        raise InvalidError("--reason chooses among dropped events. Give --dropped too.")
    if (request.since and request.until and request.since > request.until) or (
        request.from_date and request.to_date and request.from_date > request.to_date
    ):
        raise InvalidError("The range ends before it begins. Swap its dates.")


def _named(tx: Transaction, event_ids: Sequence[int]) -> list[Event]:
    found = fates.events_by_id(tx, event_ids)
    if unknown := set(event_ids) - {event.id for event in found}:
        raise NotFoundError(
            f"No event has the id {min(unknown)}. `headwater events list` shows those there are."
        )
    return found


def _fitting(tx: Transaction, request: ReplayRequest, schedule: Schedule) -> list[Event]:
    asset = None if request.asset is None else require_asset(tx, request.asset)
    choice = fates.EventChoice(
        asset.id if asset else None,
        request.since,
        request.until,
        request.from_date,
        request.to_date,
        request.dag_id if request.dropped else None,
        request.reason,
    )
    found = fates.choose_events(tx, choice, MAX_REPLAYED_EVENTS + 1)
    if len(found) > MAX_REPLAYED_EVENTS:
        raise InvalidError(
            f"That is more than {MAX_REPLAYED_EVENTS:,} events, the limit for one replay. "
            "Split it with --since and --until."
        )
    if asset and found and not any(_is_heard(schedule, event) for event in found):
        reason = _never_taken(schedule, found[0])
        raise InvalidError(f"DAG {request.dag_id!r} cannot take these events: {reason}.")
    return found


def _is_heard(schedule: Schedule, event: Event) -> bool:
    return not set(inputs_of(schedule.condition)).isdisjoint(pointers_of(event))


def _never_taken(schedule: Schedule, event: Event) -> str | None:
    """A replay overrides a pause and a quiet run, and nothing else."""
    if schedule.condition is not None and not _is_heard(schedule, event):
        return f"it listens to {describe_condition(schedule.condition)}, not to {event.asset.uri}"
    return listening.refusal(schedule, False, replace(event, source_run=None))
