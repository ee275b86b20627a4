"""What an import from Airflow needs of the store, and nothing else does."""

from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from headwater.model.imports import TheirEvent
from headwater.model.states import DeliveryState
from headwater.store.database import Transaction
from headwater.store.schema import alias_event, asset_event, dag, dag_run, delivery, slot_pool


class Fate(NamedTuple):
    delivery_id: int
    state: DeliveryState
    dag_run_id: int | None
    reason: str | None


def has_been_in_service(tx: Transaction, dag_id: str) -> bool:
    """It was once unpaused here, or it began unpaused and has run."""
    has_run = sa.exists().where(dag_run.c.dag_id == dag_id)
    served = sa.or_(dag.c.unpaused_at.is_not(None), sa.and_(~dag.c.is_paused, has_run))
    query = sa.select(dag.c.dag_id).where(dag.c.dag_id == dag_id, served)
    return tx.execute(query).first() is not None


def earliest_run_with_reason(tx: Transaction, dag_id: str, reason: str) -> datetime | None:
    """Of the failed ones. Gives when it was due."""
    failed = dag_run.c.state == "failed", dag_run.c.dag_id == dag_id, dag_run.c.reason == reason
    return tx.execute(sa.select(sa.func.min(dag_run.c.run_after)).where(*failed)).scalar()


def names_of_set_pools(tx: Transaction) -> set[str]:
    """The default pool is among them only once somebody has set it."""
    return set(tx.execute(sa.select(slot_pool.c.pool)).scalars())


def keep_past_event(
    tx: Transaction,
    event: TheirEvent,
    asset_id: int,
    source_dag_run_id: int | None,
    data_date: date | None,
) -> int:
    """With its own time and no deliveries. Gives its id."""
    source_dag_id, source_run_id = event.source or (None, None)
    row = {
        "asset_id": asset_id,
        "timestamp": event.timestamp,
        "extra": event.crossing.extra,
        "source_aliases": (),
        "partition_key": event.crossing.partition_key,
        "source_dag_run_id": source_dag_run_id,
        "source_dag_id": source_dag_id,
        "source_run_id": source_run_id,
        "source_task_id": event.source_task_id,
        "source_map_index": event.source_map_index,
        "data_date": data_date,
        "version": event.crossing.version,
        "warnings": (),
    }
    return int(tx.execute(asset_event.insert().returning(asset_event.c.id), row).scalar_one())


def add_alias(tx: Transaction, event_id: int, alias: str) -> None:
    same = asset_event.c.id == event_id
    aliases = tx.execute(sa.select(asset_event.c.source_aliases).where(same)).scalar_one()
    if alias not in aliases:
        named = tuple(sorted([*aliases, alias]))
        tx.execute(asset_event.update().where(same).values(source_aliases=named))
        tx.execute(alias_event.insert(), {"alias": alias, "event_id": event_id})


def fates_of(tx: Transaction, event_id: int, dag_id: str) -> list[Fate]:
    query = sa.select(*delivery.c["id", "state", "dag_run_id", "reason"])
    rows = tx.execute(query.where(delivery.c.event_id == event_id, delivery.c.dag_id == dag_id))
    return [Fate(row[0], DeliveryState(row[1]), row[2], row[3]) for row in rows]
