"""Where every DAG and asset stands. Each query seeks once for each, and scans no history."""

from collections.abc import Collection, Iterator
from datetime import datetime

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.states import HOLDING_A_SLOT, RunState, TaskState
from headwater.store.database import Transaction, in_batches
from headwater.store.prepared import Prepared
from headwater.store.schema import (
    alias_event,
    asset,
    asset_event,
    dag,
    dag_run,
    dag_version,
    delivery,
    task_instance,
)

_R, _E, _D, _T = dag_run.c, asset_event.c, delivery.c, task_instance.c
_PENDING_READ = 200


class RunMark(Record, frozen=True):
    run_id: str
    state: RunState
    queued_at: datetime
    end_date: datetime | None


class AssetMark(Record, frozen=True):
    id: int
    uri: str
    name: str
    group: str
    last_event_at: datetime | None


_OWN = dag_run.alias()
_NEWEST_RUN = (
    sa.select(_OWN.c.id)
    .where(_OWN.c.dag_id == dag.c.dag_id)
    .order_by(_OWN.c.order_date.desc(), _OWN.c.id.desc())
    .limit(1)
)
_MARK = _R["run_id", "state", "queued_at", "end_date"]
_LATEST = sa.select(_R.dag_id, *_MARK).where(
    _R.id.in_(sa.select(_NEWEST_RUN.scalar_subquery()).select_from(dag))
)
_RECENT = Prepared(
    sa.select(*_MARK)
    .where(_R.dag_id == sa.bindparam("dag_id"))
    .order_by(_R.order_date.desc(), _R.id.desc())
    .limit(sa.bindparam("limit"))
)
_LAST_EVENT = sa.select(_E.timestamp).where(_E.asset_id == asset.c.id).order_by(_E.id.desc())
_ASSETS = sa.select(*asset.c["id", "uri", "name", "group"], _LAST_EVENT.limit(1).scalar_subquery())
_WAITS = sa.select(_D.id).where(_D.dag_id == dag.c.dag_id, _D.state == "pending")


def latest_runs(tx: Transaction) -> dict[str, RunMark]:
    return {
        dag_id: RunMark(run_id, RunState(state), *times)
        for dag_id, run_id, state, *times in tx.execute(_LATEST)
    }


def made_by_latest_runs(tx: Transaction) -> set[tuple[str, int]]:
    """(DAG id, asset id), for the latest runs that have not succeeded."""
    query = _LATEST.with_only_columns(_R.dag_id, _E.asset_id).where(_R.state != "success")
    query = query.join_from(dag_run, asset_event, _E.source_dag_run_id == _R.id)
    return {(row[0], row[1]) for row in tx.execute(query.distinct())}


def recent_runs(tx: Transaction, dag_id: str, limit: int) -> list[RunMark]:
    """Newest first."""
    rows = tx.execute(_RECENT, {"dag_id": dag_id, "limit": limit})
    return [RunMark(run_id, RunState(state), *times) for run_id, state, *times in rows]


def asset_marks(tx: Transaction) -> list[AssetMark]:
    """By name."""
    return [AssetMark(*row) for row in tx.execute(_ASSETS.order_by(asset.c.name, asset.c.id))]


def dags_with_unfinished_runs(tx: Transaction) -> set[str]:
    unfinished = sa.exists().where(_R.dag_id == dag.c.dag_id, _R.state.in_(["queued", "running"]))
    return set(tx.execute(sa.select(dag.c.dag_id).where(unfinished)).scalars())


def dags_at_work(tx: Transaction) -> set[str]:
    """Those with a task that holds a slot."""
    states = [state.value for state in HOLDING_A_SLOT]
    busy = sa.exists().where(_T.dag_run_id == _R.id, _T.state.in_(states))
    return set(tx.execute(sa.select(_R.dag_id).where(_R.state == "running", busy)).scalars())


def waiting_since(tx: Transaction) -> dict[str, datetime]:
    """Of each DAG with pending deliveries, when the oldest was made."""
    oldest = _WAITS.with_only_columns(_D.created_at).order_by(_D.id).limit(1).scalar_subquery()
    return {row[0]: row[1] for row in tx.execute(sa.select(dag.c.dag_id, oldest)) if row[1]}


def pending_asset_ids(tx: Transaction) -> set[int]:
    """Of each DAG's newest pending deliveries, as a paused one may have any number."""
    newest = _WAITS.order_by(_D.id.desc()).offset(_PENDING_READ).limit(1).correlate(dag)
    floor = sa.func.coalesce(newest.scalar_subquery(), 0)
    query = sa.select(dag.c.dag_id, floor).where(_WAITS.exists())
    floors: dict[int, list[str]] = {}
    for dag_id, lowest in tx.execute(query):
        floors.setdefault(lowest, []).append(dag_id)
    assets = sa.select(_E.asset_id).distinct().join_from(delivery, asset_event)
    return {
        asset_id
        for lowest, dag_ids in floors.items()
        for some in in_batches(dag_ids)
        for asset_id in tx.execute(
            assets.where(_D.dag_id.in_(some), _D.state == "pending", _D.id > lowest)
        ).scalars()
    }


def definitions_by_version(
    tx: Transaction, version_ids: Collection[int]
) -> Iterator[tuple[int, DagDefinition]]:
    query = sa.select(dag_version.c.id, dag_version.c.definition)
    for some in in_batches(list(version_ids)):
        rows = tx.execute(query.where(dag_version.c.id.in_(some)))
        yield from ((row[0], row[1]) for row in rows)


def alias_members(tx: Transaction, alias: str, after_event_id: int) -> dict[str, int]:
    """The URIs that later events gave the alias, each with the id of the newest such event."""
    query = (
        sa.select(asset.c.uri, sa.func.max(alias_event.c.event_id))
        .select_from(alias_event.join(asset_event).join(asset))
        .where(alias_event.c.alias == alias, alias_event.c.event_id > after_event_id)
    )
    return {row[0]: row[1] for row in tx.execute(query.group_by(asset.c.uri))}


def pool_tenants(tx: Transaction) -> list[tuple[int, str, TaskState, int]]:
    """Instances that hold or want a slot, counted by version id, task id and state."""
    states = ["scheduled", "queued", "running", "deferred"]
    which = (_R.version_id, _T.task_id, _T.state)
    query = sa.select(*which, sa.func.count()).join_from(dag_run, task_instance).group_by(*which)
    rows = tx.execute(query.where(_R.state == "running", _T.state.in_(states)))
    return [(version, task_id, TaskState(state), count) for version, task_id, state, count in rows]
