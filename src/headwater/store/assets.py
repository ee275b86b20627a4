"""Assets, and which DAGs listen to, make and read them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from headwater.model.assets import AssetDefinition, AssetPointer, ByAlias, ByName, ByUri
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.events import StoredAsset
from headwater.rules.conditions import inputs_of
from headwater.store import spellings
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import alias_event, asset, asset_event, asset_link, asset_spelling

Role = Literal["schedule", "outlet", "inlet"]

KINDS: dict[type[AssetPointer], str] = {ByUri: "uri", ByName: "name", ByAlias: "alias"}
ASSET_COLUMNS = tuple(asset.c["id", "uri", "name", "group", "extra"])

_POINTERS = {kind: pointer for pointer, kind in KINDS.items()}
_ASSETS = sa.select(*ASSET_COLUMNS).order_by(asset.c.id)
_ALIASED = (
    sa.select(asset_event.c.asset_id)
    .join(alias_event)
    .where(alias_event.c.alias == sa.bindparam("value"))
)
_FIND = {
    ByUri: Prepared(_ASSETS.where(asset.c.uri == sa.bindparam("value"))),
    ByName: Prepared(_ASSETS.where(asset.c.name == sa.bindparam("value")).limit(1)),
    ByAlias: Prepared(_ASSETS.where(asset.c.id.in_(_ALIASED))),
}
_BY_SPELLING = Prepared(
    _ASSETS.join(asset_spelling).where(asset_spelling.c.uri == sa.bindparam("value"))
)
_INSERT = Prepared(asset.insert().returning(asset.c.id))
_LINK = Prepared(asset_link.insert())
_UNLINK = Prepared(asset_link.delete().where(asset_link.c.dag_id == sa.bindparam("which")))
_HEARD = Prepared(
    sa.select(*asset_link.c["kind", "target", "after_event_id"]).where(
        asset_link.c.dag_id == sa.bindparam("which"), asset_link.c.role == "schedule"
    )
)
_NEWEST_EVENT = Prepared(spellings.NEWEST_EVENT)


class Link(Record, frozen=True):
    dag_id: str
    role: Role
    task_id: str
    """Empty for a schedule."""
    pointer: AssetPointer


def find_assets(tx: Transaction, pointer: AssetPointer) -> list[StoredAsset]:
    """At most one asset, or all that an alias has stood for."""
    value = {"value": pointer.value}
    found = [StoredAsset(*row) for row in tx.execute(_FIND[type(pointer)], value)]
    if found or not isinstance(pointer, ByUri):
        return found
    return [StoredAsset(*row) for row in tx.execute(_BY_SPELLING, value)]


def list_assets(tx: Transaction) -> list[StoredAsset]:
    return [StoredAsset(*row) for row in tx.execute(_ASSETS)]


def declare_asset(tx: Transaction, declared: AssetDefinition, now: datetime) -> StoredAsset:
    """Create the asset, or add what this declaration says. A bare mention takes nothing away."""
    if not declared.spellings:
        return _declare(tx, declared, now)
    spellings.adopt(tx, declared.uri, declared.spellings)
    stored = _declare(tx, declared, now)
    spellings.remember(tx, stored.id, declared.spellings)
    return stored


def _declare(tx: Transaction, declared: AssetDefinition, now: datetime) -> StoredAsset:
    found = find_assets(tx, ByUri(declared.uri))
    if not found:
        values = {"name": declared.name, "group": declared.group, "extra": declared.extra}
        row = {"uri": declared.uri, "created_at": now, "updated_at": now, **values}
        new_id = tx.execute(_INSERT, row).scalar()
        return StoredAsset(new_id, declared.uri, declared.name, declared.group, declared.extra)
    old = found[0]
    if old.uri != declared.uri:
        spellings.revert(tx, old.id, declared.uri)
    new = StoredAsset(
        old.id,
        declared.uri,
        declared.name if declared.named else old.name,
        declared.group if declared.group not in ("asset", "") else old.group,
        declared.extra or old.extra,
    )
    if new != old:
        changes = {"name": new.name, "group": new.group, "extra": new.extra, "updated_at": now}
        tx.execute(asset.update().where(asset.c.id == old.id).values(changes))
    if new.name != old.name:
        spellings.listen_afresh(tx, [new.name])
    return new


def link_dag(tx: Transaction, definition: DagDefinition) -> None:
    """Replace the DAG's links with those of this definition."""
    links = {("schedule", "", pointer) for pointer in inputs_of(definition.schedule.condition)}
    for task in definition.tasks:
        links.update(("outlet", task.task_id, pointer) for pointer in task.outlets)
        links.update(("inlet", task.task_id, pointer) for pointer in task.inlets)
    begun = _listening_since(tx, definition)
    unlink_dag(tx, definition.dag_id)
    rows = [
        {
            "dag_id": definition.dag_id,
            "role": role,
            "task_id": task_id,
            "kind": KINDS[type(pointer)],
            "target": pointer.value,
            "after_event_id": begun[pointer] if role == "schedule" else None,
        }
        for role, task_id, pointer in links
    ]
    if rows:
        tx.execute(_LINK, rows)


def _listening_since(tx: Transaction, definition: DagDefinition) -> dict[AssetPointer, int]:
    """For each input, the newest event there was when the DAG began to listen to it."""
    inputs = inputs_of(definition.schedule.condition)
    if not inputs:
        return {}
    known = tx.execute(_HEARD, {"which": definition.dag_id})
    newest = tx.execute(_NEWEST_EVENT).scalar()
    return dict.fromkeys(inputs, newest) | {_POINTERS[row[0]](row[1]): row[2] for row in known}


def unlink_dag(tx: Transaction, dag_id: str) -> None:
    tx.execute(_UNLINK, {"which": dag_id})


def list_links(tx: Transaction, pointers: Iterable[AssetPointer] | None = None) -> list[Link]:
    """All links, or those to any of `pointers`. A removed DAG keeps only its schedule's."""
    query = sa.select(*asset_link.primary_key).order_by(*asset_link.primary_key)
    if pointers is None:
        return [_link(row) for row in tx.execute(query)]
    wanted = set(pointers)
    rows = tx.execute(query.where(asset_link.c.target.in_({p.value for p in wanted})))
    return [link for link in map(_link, rows) if link.pointer in wanted]


def _link(row: Sequence[Any]) -> Link:
    dag_id, role, task_id, kind, target = row
    return Link(dag_id, role, task_id, _POINTERS[kind](target))
