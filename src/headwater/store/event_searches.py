"""Searching events, following them in the order of their commits, and the queues that they form."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.model.searches import Criterion, Found, Match, Search
from headwater.store.database import Transaction, in_batches
from headwater.store.fates import events_by_id
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import asset, asset_event, dag, dag_run, delivery
from headwater.store.searching import Expression, Field, Referred, meets, search_keys

_E, _D = asset_event.c, delivery.c


class Queue(Record, frozen=True):
    """One DAG's pending deliveries of one asset."""

    dag_id: str
    asset_id: int
    uri: str
    since: datetime


class QueueChoice(Record, frozen=True):
    """None matches any."""

    dag_id: str | None = None
    asset_id: int | None = None
    before: datetime | None = None


def _has_extra(criterion: Criterion) -> Expression:
    key, text = criterion.value
    equal: Expression = sa.cast(_E.extra[key].as_string(), sa.Text) == text
    return equal


_FIELDS: dict[str, Field] = {
    **dict(_E.items()),
    "name": Referred(_E.asset_id, asset.c.id, asset.c.name),
    "extra": _has_extra,
}


def find_events(tx: Transaction, search: Search) -> Found[Event]:
    found = search_keys(tx, _E.id, _FIELDS, search)
    return found.map({event.id: event for event in events_by_id(tx, found.items)}.__getitem__)


def newest_event_id(tx: Transaction) -> int:
    return tx.execute(sa.select(sa.func.max(_E.id))).scalar() or 0


def events_between(
    tx: Transaction, after: int, until: int, prefixes: Sequence[str], limit: int
) -> list[Event]:
    """The first with ids over `after` and up to `until`, under any of the URI prefixes given."""
    query = sa.select(_E.id).where(_E.id > after, _E.id <= until)
    if prefixes:
        under = meets(asset.c.uri, Criterion("uri", Match.BEGINS, prefixes))
        query = query.where(_E.asset_id.in_(sa.select(asset.c.id).where(under)))
    return events_by_id(tx, tx.execute(query.order_by(_E.id).limit(limit)).scalars().all())


def consuming_runs(tx: Transaction, event_ids: Sequence[int]) -> dict[int, list[Run]]:
    """By event id."""
    found: dict[int, dict[int, Run]] = {event_id: {} for event_id in event_ids}
    query = sa.select(_D.event_id, *RUN_COLUMNS).join_from(delivery, dag_run).order_by(_D.id)
    for some in in_batches(event_ids):
        for row in tx.execute(query.where(_D.event_id.in_(some))):
            found[row[0]][row[1]] = run_from(row[1:])
    return {event_id: list(runs.values()) for event_id, runs in found.items()}


def list_queues(tx: Transaction, choice: QueueChoice) -> list[Queue]:
    names = (_D.dag_id, asset.c.id, asset.c.uri)
    query = sa.select(*names, sa.func.min(_D.created_at)).where(*_pending(choice))
    query = query.select_from(delivery.join(asset_event).join(asset))
    return [Queue(*row) for row in tx.execute(query.group_by(*names).order_by(*names))]


def drop_queued(tx: Transaction, choice: QueueChoice, reason: str, now: datetime) -> None:
    dropping = delivery.update().where(*_pending(choice))
    tx.execute(dropping.values(state="dropped", reason=reason, settled_at=now))


def _pending(choice: QueueChoice) -> list[Expression]:
    # The index of deliveries begins with the DAG, so DAGs are named even when all are meant.
    dags = sa.select(dag.c.dag_id) if choice.dag_id is None else [choice.dag_id]
    conditions: list[Expression] = [_D.dag_id.in_(dags), _D.state == "pending"]
    if choice.asset_id is not None:
        event = asset_event.alias()
        subject = sa.select(event.c.asset_id).where(event.c.id == _D.event_id)
        conditions.append(subject.scalar_subquery() == choice.asset_id)
    if choice.before is not None:
        conditions.append(_D.created_at < choice.before)
    return conditions
