"""Old events, and their deliveries."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from headwater.model.peers import Direction
from headwater.store.cleaning.runs import is_old
from headwater.store.database import Transaction, in_batches
from headwater.store.idempotency import KEPT_FOR
from headwater.store.peers import IMPORTED, list_links
from headwater.store.retention import Retention, tables_with
from headwater.store.schema import (
    alias_event,
    asset_event,
    dag_run,
    delivery,
    event_origin,
    idempotency_key,
    nudge,
)

_E, _D = asset_event.c, delivery.c
_CLOCKS_MAY_DIFFER = timedelta(hours=1)
_Query = sa.Select[*tuple[Any, ...]]


def old_events(tx: Transaction, before: datetime) -> list[int]:
    query = sa.select(_E.id).where(_E.timestamp < before).order_by(_E.id)
    return list(tx.execute(query.execution_options(yield_per=5000)).scalars())


def _ids(tx: Transaction, *queries: _Query) -> set[int]:
    return {each for query in queries for each in tx.execute(query).scalars()}


def events_in_use(tx: Transaction, before: datetime, now: datetime) -> set[int]:
    """Those that may yet be given to a task or a peer, and so keep their source runs too."""
    fresh = sa.or_(_D.state == "pending", _D.created_at >= before, _D.settled_at >= before)
    deliveries = (
        sa.select(_D.event_id).join_from(delivery, asset_event).where(_E.timestamp < before)
    )
    keys = idempotency_key.c
    return _ids(
        tx,
        deliveries.where(fresh),
        deliveries.join(dag_run, dag_run.c.id == _D.dag_run_id).where(~is_old(dag_run, before)),
        sa.select(sa.func.max(_E.id)).group_by(_E.asset_id),
        sa.select(sa.func.max(_E.id))
        .join_from(asset_event, alias_event)
        .group_by(alias_event.c.alias, _E.asset_id),
        sa.select(keys.event_id).where(keys.created_at > now - KEPT_FOR),
        sa.select(nudge.c.event_id).where(nudge.c.event_id.is_not(None)),
        *_owed_to_peers(tx),
    )


def _owed_to_peers(tx: Transaction) -> Iterator[_Query]:
    for link in list_links(tx):
        if link.active and link.direction is Direction.FORWARD:
            yield sa.select(_E.id).where(_E.id > (link.position.event_id or 0))


def events_remembered(tx: Transaction) -> set[int]:
    """Those by which a later event is known as a repeat: by its version, or by its origin."""
    # One with no version counts too: without it, an earlier one would pass for the last.
    newest = sa.select(sa.func.max(_E.id)).having(sa.func.count(_E.version) > 0)
    by_partition = newest.where(_E.partition_key.is_not(None))
    by_value = newest.join_from(asset_event, delivery).where(_D.key.is_not(None))
    return _ids(
        tx,
        by_partition.group_by(_E.asset_id, _E.partition_key),
        by_value.group_by(_E.asset_id, _D.dag_id, _D.key),
        *_seen_again(tx),
    )


def _seen_again(tx: Transaction) -> Iterator[_Query]:
    """A watcher asks once more for the last stretch that it saw, however long ago that was."""
    foreign = sa.select(_E.id).join(event_origin)
    for link in list_links(tx):
        if link.direction is Direction.WATCH:
            reached = link.position.reached or link.position.since
            floor = reached - link.peer.overlap - _CLOCKS_MAY_DIFFER
            theirs = event_origin.c.peer.in_([link.peer.name, IMPORTED])
            yield foreign.where(theirs, _E.timestamp >= floor)


def _each(tx: Transaction, query: _Query, column: Any, ids: Collection[int]) -> set[int]:
    return _ids(tx, *(query.where(column.in_(some)) for some in in_batches(sorted(ids)))) - {None}


def sources_of(tx: Transaction, event_ids: Collection[int]) -> set[int]:
    return _each(tx, sa.select(_E.source_dag_run_id), _E.id, event_ids)


def sources_of_recent_events(tx: Transaction, before: datetime) -> set[int]:
    """Only a clock that was set back, or an import, makes an event later than its run's end."""
    query = sa.select(dag_run.c.id).join(asset_event).where(_E.timestamp >= before)
    return _ids(tx, query.where(is_old(dag_run, before)))


def taken_by(tx: Transaction, run_ids: Collection[int]) -> set[int]:
    return _each(tx, sa.select(_D.event_id), _D.dag_run_id, run_ids)


def made_by(tx: Transaction, run_ids: Collection[int]) -> set[int]:
    return _each(tx, sa.select(_E.id), _E.source_dag_run_id, run_ids)


def made_by_recent_runs(tx: Transaction, before: datetime) -> set[int]:
    query = sa.select(_E.id).join(dag_run).where(_E.timestamp < before)
    return _ids(tx, query.where(~is_old(dag_run, before)))


def remove_events(tx: Transaction, event_ids: Sequence[int], before: datetime) -> int:
    """Only those that no run made or took, and that nobody has been sent since. Gives how many."""
    wanted = sa.or_(_D.state != "dropped", _D.created_at >= before)
    query = sa.select(_E.id).where(
        _E.id.in_(event_ids),
        sa.func.coalesce(_E.source_dag_run_id, 0) == 0,
        ~sa.exists().where(_D.event_id == _E.id, wanted),
    )
    ids = tx.execute(query).scalars().all()
    for table in tables_with(Retention.WITH_EVENT):
        tx.execute(table.delete().where(table.c.event_id.in_(ids)))
    return tx.execute(asset_event.delete().where(_E.id.in_(ids))).rowcount
