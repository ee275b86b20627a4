"""Searching runs, task instances and XComs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.runs import Run, TaskInstance
from headwater.model.searches import Criterion, Found, Search
from headwater.store.database import Transaction, in_batches
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import (
    asset,
    asset_event,
    dag,
    dag_run,
    dag_version,
    delivery,
    rendered_fields,
    task_instance,
    xcom,
)
from headwater.store.searching import Expression, Field, Referred, meets, search_keys, search_rows
from headwater.store.tasks import INSTANCE_COLUMNS, instance_from

_R, _T = dag_run.c, task_instance.c


class StoredInstance(Record, frozen=True):
    instance: TaskInstance
    run: Run
    map_label: str | None
    rendered: dict[str, Any] | None


class XComName(Record, frozen=True):
    instance_id: int
    key: str


class Version(Record, frozen=True):
    id: int
    number: int
    """Its place among its DAG's versions, from 1."""
    created_at: datetime


def _consumed(criterion: Criterion) -> Expression:
    named = sa.or_(meets(asset.c.name, criterion), meets(asset.c.uri, criterion))
    taken = sa.select(delivery.c.dag_run_id).join(asset_event)
    return _R.id.in_(taken.where(asset_event.c.asset_id.in_(sa.select(asset.c.id).where(named))))


def _duration(tx: Transaction) -> Expression:
    if tx.connection.dialect.name == "sqlite":
        days = sa.func.julianday(_R.end_date) - sa.func.julianday(_R.start_date)
        return sa.func.round(days * 86400, 3)
    return sa.extract("epoch", _R.end_date - _R.start_date)


_RUN_FIELDS: dict[str, Field] = {
    **dict(_R.items()),
    "conf": sa.cast(_R.conf, sa.Text),
    "consumed_asset": _consumed,
}
_OF_THE_RUN = ("dag_id", "run_id", "logical_date", "order_date", "run_after")
_INSTANCE_FIELDS: dict[str, Field] = {
    **dict(_T.items()),
    # Instances are indexed only by their run.
    **{
        name: Referred(_T.dag_run_id, _R.id, _R[name])
        for name in (*_OF_THE_RUN, "data_interval_start", "data_interval_end")
    },
}


def find_runs(tx: Transaction, search: Search) -> Found[Run]:
    found = search_keys(tx, _R.id, _RUN_FIELDS | {"duration": _duration(tx)}, search)
    return found.map(_runs_by_id(tx, found.items).__getitem__)


def _runs_by_id(tx: Transaction, ids: Sequence[int]) -> dict[int, Run]:
    query = sa.select(*RUN_COLUMNS)
    return {
        row[0]: run_from(row)
        for some in in_batches(ids)
        for row in tx.execute(query.where(_R.id.in_(some)))
    }


def last_runs(tx: Transaction) -> dict[str, Run]:
    """By DAG id."""
    newest = sa.select(_R.id).where(_R.dag_id == dag.c.dag_id).limit(1)
    newest = newest.order_by(_R.order_date.desc(), _R.id.desc())
    ids = tx.execute(sa.select(newest.scalar_subquery()).select_from(dag)).scalars()
    return {run.dag_id: run for run in _runs_by_id(tx, list(filter(None, ids))).values()}


def dags_with_runs(tx: Transaction, criteria: Sequence[Criterion]) -> set[str]:
    conditions = [meets(_R[each.field], each) for each in criteria]
    return set(tx.execute(sa.select(_R.dag_id).distinct().where(*conditions)).scalars())


def find_instance_ids(tx: Transaction, search: Search) -> Found[int]:
    return search_keys(tx, _T.id, _INSTANCE_FIELDS, search)


def instances_by_id(tx: Transaction, ids: Sequence[int]) -> list[StoredInstance]:
    """In the order asked for."""
    query = sa.select(_T.rendered_map_index, rendered_fields.c.fields, *INSTANCE_COLUMNS)
    query = query.select_from(task_instance.outerjoin(rendered_fields))
    rows = {
        row.id: row for some in in_batches(ids) for row in tx.execute(query.where(_T.id.in_(some)))
    }
    runs = _runs_by_id(tx, list({row.dag_run_id for row in rows.values()}))
    return [
        StoredInstance(instance_from(row[2:]), runs[row.dag_run_id], row[0], row[1])
        for row in map(rows.__getitem__, ids)
    ]


def find_xcoms(tx: Transaction, search: Search) -> Found[XComName]:
    """Without their values, which may be large."""
    instance = xcom.c.task_instance_id
    fields: dict[str, Field] = {
        "id": instance,
        "key": xcom.c.key,
        **{name: Referred(instance, _T.id, _T[name]) for name in ("task_id", "map_index")},
        **{name: Referred(instance, _T.id, _INSTANCE_FIELDS[name]) for name in _OF_THE_RUN},
        "timestamp": Referred(instance, _T.id, sa.func.coalesce(_T.end_date, _T.start_date)),
    }
    return search_rows(tx, (instance, xcom.c.key), fields, search).map(lambda row: XComName(*row))


def get_xcom_value(tx: Transaction, name: XComName) -> str | None:
    same = (xcom.c.task_instance_id == name.instance_id, xcom.c.key == name.key)
    value: str | None = tx.execute(sa.select(xcom.c.value).where(*same)).scalar()
    return value


def describe_versions(tx: Transaction, version_ids: Sequence[int]) -> dict[int, Version]:
    own, other = dag_version.c, dag_version.alias().c
    number = sa.select(sa.func.count()).where(other.dag_id == own.dag_id, other.id <= own.id)
    query = sa.select(own.id, number.scalar_subquery(), own.created_at)
    return {
        row[0]: Version(*row)
        for some in in_batches(version_ids)
        for row in tx.execute(query.where(own.id.in_(some)))
    }
