"""Choosing past events by what they are and by what became of them for one consumer."""

from collections.abc import Sequence
from datetime import date, datetime

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.events import Delivery, Event
from headwater.rules.listening import CASCADED, CLEANED
from headwater.store.database import Transaction, in_batches
from headwater.store.events import EVENT_COLUMNS, EVENT_TABLES, event_from
from headwater.store.schema import asset_event, dag, delivery

_E, _D = asset_event.c, delivery.c
_EVENTS = sa.select(*EVENT_COLUMNS).select_from(EVENT_TABLES)
_LARGEST_ID = 2**63 - 1


class EventChoice(Record, frozen=True):
    """None matches any. Ranges include their ends."""

    asset_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    from_date: date | None = None
    to_date: date | None = None
    dropped_for: str | None = None
    """A DAG that was sent the event, and has had every delivery of it dropped."""
    reason: str | None = None
    """Part of the reason for such a drop."""


class Losses(Record, frozen=True):
    count: int
    first: datetime
    last: datetime


def _is_lost(dag_id: str) -> sa.ColumnElement[bool]:
    """Of a delivery: it was dropped, and neither another nor a cascade has made up for that."""
    other = delivery.alias()
    # Asked by event alone, since a planner may otherwise walk all of the DAG's deliveries.
    taken = sa.or_(other.c.state != "dropped", other.c.reason == CLEANED)
    live = sa.and_(other.c.dag_id == dag_id, taken)
    brought = sa.select(sa.func.count().filter(live)).where(other.c.event_id == _D.event_id)
    dropped = sa.and_(_D.dag_id == dag_id, _D.state == "dropped", _D.reason != CASCADED)
    return sa.and_(dropped, brought.scalar_subquery() == 0)


def events_by_id(tx: Transaction, event_ids: Sequence[int]) -> list[Event]:
    """Oldest first. A number that no column could hold names no event."""
    possible = {each for each in event_ids if 0 < each <= _LARGEST_ID}
    return [
        event_from(row)
        for some in in_batches(sorted(possible))
        for row in tx.execute(_EVENTS.where(_E.id.in_(some)).order_by(_E.id))
    ]


def choose_events(tx: Transaction, choice: EventChoice, limit: int) -> list[Event]:
    """Oldest first."""
    query = _EVENTS
    if choice.asset_id is not None:
        query = query.where(_E.asset_id == choice.asset_id)
    ranges = (
        (_E.timestamp, choice.since, choice.until),
        (_E.data_date, choice.from_date, choice.to_date),
    )
    for column, low, high in ranges:
        query = query if low is None else query.where(column >= low)
        query = query if high is None else query.where(column <= high)
    if choice.dropped_for is not None:
        lost = sa.select(_D.event_id).where(_is_lost(choice.dropped_for))
        if choice.reason is not None:
            lost = lost.where(_D.reason.icontains(choice.reason, autoescape=True))
        query = query.where(_E.id.in_(lost))
    return [event_from(row) for row in tx.execute(query.order_by(_E.id).limit(limit))]


def pending_event_ids(tx: Transaction, dag_id: str) -> set[int]:
    query = sa.select(_D.event_id).where(_D.dag_id == dag_id, _D.state == "pending")
    return set(tx.execute(query).scalars())


def lost_since_unpause(
    tx: Transaction, dag_id: str, reason: str, since: datetime | None
) -> Losses | None:
    """The events from `since` on that were dropped for this reason after the last unpause."""
    unpaused_at = tx.execute(sa.select(dag.c.unpaused_at).where(dag.c.dag_id == dag_id)).scalar()
    query = sa.select(
        sa.func.count(_E.id.distinct()), sa.func.min(_E.timestamp), sa.func.max(_E.timestamp)
    )
    query = query.join_from(delivery, asset_event).where(_is_lost(dag_id), _D.reason == reason)
    for column, low in ((_D.created_at, unpaused_at), (_E.timestamp, since)):
        query = query if low is None else query.where(column >= low)
    losses = Losses(*tx.execute(query).one())
    return losses if losses.count else None


def note_unpause(tx: Transaction, dag_id: str, now: datetime) -> None:
    tx.execute(dag.update().where(dag.c.dag_id == dag_id).values(unpaused_at=now))


def count_lost(tx: Transaction, dag_id: str, limit: int) -> dict[str, int]:
    """By reason, of the newest `limit` dropped events that no replay has made up for."""
    lost = sa.select(_D.reason).where(_is_lost(dag_id)).order_by(_D.id.desc()).limit(limit)
    reason = lost.subquery().c.reason
    query = sa.select(reason, sa.func.count()).group_by(reason).order_by(reason)
    return {row[0]: row[1] for row in tx.execute(query)}


def newest_for_value(tx: Transaction, dag_id: str, asset_id: int, value: str) -> Event | None:
    """The asset's newest event that the DAG filed under this matched value or partition."""
    filed = sa.select(_D.event_id).where(_D.dag_id == dag_id, _D.key == value)
    query = _EVENTS.where(_E.id.in_(filed)).order_by(_E.id.desc())
    events = (event_from(row) for row in tx.execute(query).all())
    return next((event for event in events if event.asset.id == asset_id), None)


def telling_deliveries(tx: Transaction, dag_id: str, keyed: bool, most: int) -> list[Delivery]:
    """Of a queue too long to read, oldest first, those that decide what the DAG waits for.

    They are all of the values of the newest `most`, or else the oldest `most` with each
    input's first and last.
    """
    pending = sa.select(_D.id).where(_D.dag_id == dag_id, _D.state == "pending")
    if keyed:
        keys = pending.with_only_columns(_D.key).order_by(_D.id.desc()).limit(most)
        chosen = sa.select(_D.id, _D.state).where(_D.dag_id == dag_id, _D.key.in_(keys))
        ids = {row.id for row in tx.execute(chosen) if row.state == "pending"}
    else:
        ends = pending.with_only_columns(sa.func.min(_D.id), sa.func.max(_D.id)).join(asset_event)
        ids = {
            end for row in tx.execute(ends.group_by(_E.asset_id, _E.source_aliases)) for end in row
        }
        ids.update(tx.execute(pending.order_by(_D.id).limit(most)).scalars())
    query = sa.select(_D.id, _D.route, _D.created_at, *EVENT_COLUMNS).order_by(_D.id)
    query = query.select_from(EVENT_TABLES.join(delivery, _D.event_id == _E.id))
    return [
        Delivery(row[0], dag_id, event_from(row[3:]), route=row[1], created_at=row[2])
        for some in in_batches(sorted(ids))
        for row in tx.execute(query.where(_D.id.in_(some)))
    ]


def newest_of_date(tx: Transaction, asset_id: int, day: date) -> Event | None:
    query = _EVENTS.where(_E.asset_id == asset_id, _E.data_date == day)
    row = tx.execute(query.order_by(_E.id.desc()).limit(1)).first()
    return None if row is None else event_from(row)
