"""The assets that a run read and wrote."""

from datetime import datetime

import sqlalchemy as sa

from headwater.model.lineage import TaskTry
from headwater.store.database import Transaction
from headwater.store.schema import asset, asset_event, delivery

_URIS = sa.select(asset.c.uri).distinct().order_by(asset.c.uri)


def triggering_uris(tx: Transaction, dag_run_id: int) -> list[str]:
    query = _URIS.select_from(delivery.join(asset_event).join(asset))
    return list(tx.execute(query.where(delivery.c.dag_run_id == dag_run_id)).scalars())


def updated_uris(
    tx: Transaction, dag_run_id: int, task: TaskTry | None, until: datetime
) -> list[str]:
    event = asset_event.c
    query = _URIS.select_from(asset_event.join(asset))
    query = query.where(event.source_dag_run_id == dag_run_id, event.timestamp <= until)
    if task is not None:
        same = (event.source_task_id == task.task_id, event.source_map_index == task.map_index)
        query = query.where(*same)
    return list(tx.execute(query).scalars())
