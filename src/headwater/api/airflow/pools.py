"""Pools, with how full they are."""

from functools import partial
from operator import attrgetter
from typing import ClassVar

from fastapi import Response
from msgspec.structs import replace

from headwater.api.access import Caller, Operator, Store, Viewer, audit
from headwater.api.airflow.bulk import BulkBody, Keeper, carry_out
from headwater.api.airflow.listings import Listing, by, patterns
from headwater.api.airflow.views import AirflowRouter, Manner, Mask, View, changes_in
from headwater.api.inputs import Body, Inert
from headwater.api.routing import Document, no_content
from headwater.model.definitions import DEFAULT_POOL
from headwater.model.errors import InvalidError
from headwater.model.runs import Pool
from headwater.model.states import TaskState
from headwater.operations import pools
from headwater.operations.pool_use import PoolUse, pools_in_use
from headwater.rules.searching import Fields, search_among
from headwater.store.database import Transaction

router = AirflowRouter("Pools")

_ONE = "/pools/{pool_name:path}"
_ORDERS = by("id", "name", "slots", pool="name")
_COUNTED = (TaskState.RUNNING, TaskState.QUEUED, TaskState.SCHEDULED, TaskState.DEFERRED)
_FIELDS: Fields[PoolUse] = {
    "id": lambda use: (use.pool.name != DEFAULT_POOL, use.pool.name),
    "name": lambda use: use.pool.name,
    "slots": lambda use: use.pool.slots,
}


class PoolBody(Body):
    inert: ClassVar[Inert] = {"team_name": None}

    name: str
    slots: int
    description: str | None = None
    include_deferred: bool = False


class PoolChangeBody(Body):
    inert: ClassVar[Inert] = PoolBody.inert

    name: str | None = None
    pool: str | None = None
    slots: int | None = None
    description: str | None = None
    include_deferred: bool | None = None


@router.v1("GET /pools", Listing(_ORDERS))
@router.v2("GET /pools", Listing(_ORDERS, patterns("pool_name", "name")))
def list_pools(view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return view.page("pools", search_among(pools_in_use(tx), _FIELDS, view.search), _document)


@router.both(f"GET {_ONE}")
def get_pool(pool_name: str, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return view.one(_shown(tx, view, pools.require_pool(tx, pool_name)))


@router.v1("POST /pools")
@router.v2("POST /pools", status_code=201)
def create_pool(body: PoolBody, view: View, caller: Operator, database: Store) -> Response:
    with database.write() as tx:
        return view.created(_shown(tx, view, _create(tx, caller, body)))


@router.both(f"PATCH {_ONE}")
def patch_pool(
    pool_name: str,
    body: PoolChangeBody,
    view: View,
    caller: Operator,
    database: Store,
    update_mask: Mask = None,
) -> Response:
    with database.write() as tx:
        return view.one(_shown(tx, view, _change(tx, caller, pool_name, body, update_mask)))


@router.both(f"DELETE {_ONE}", status_code=204)
def delete_pool(pool_name: str, caller: Operator, database: Store) -> Response:
    with database.write() as tx:
        _delete(tx, caller, pool_name)
    return no_content()


@router.v2("PATCH /pools")
def change_many_pools(
    body: BulkBody[PoolBody], view: View, caller: Operator, database: Store
) -> Response:
    with database.write() as tx:
        create, delete = partial(_create, tx, caller), partial(_delete, tx, caller)
        keeper = Keeper[PoolBody](attrgetter("name"), create, partial(_change, tx, caller), delete)
        return view.one(carry_out(tx, body, keeper))


def _create(tx: Transaction, caller: Caller, body: PoolBody) -> Pool:
    pool = Pool(body.name, body.slots, body.description or "", body.include_deferred)
    pools.add_pool(tx, pool)
    audit(tx, caller, "pools set", pool.name)
    return pool


def _change(tx: Transaction, caller: Caller, name: str, body: Body, mask: Mask) -> Pool:
    changes = changes_in(body, mask)
    if {changes.pop("name", None), changes.pop("pool", None)} - {None, name}:
        raise InvalidError("A pool cannot be renamed, as tasks name it. Create another.")
    if "description" in changes:
        changes["description"] = changes["description"] or ""
    given = {field: value for field, value in changes.items() if value is not None}
    pool = replace(pools.require_pool(tx, name), **given)
    pools.set_pool(tx, pool)
    audit(tx, caller, "pools set", name)
    return pool


def _delete(tx: Transaction, caller: Caller, name: str) -> None:
    pools.delete_pool(tx, name)
    audit(tx, caller, "pools delete", name)


def _shown(tx: Transaction, view: Manner, pool: Pool) -> Document:
    [use] = (each for each in pools_in_use(tx) if each.pool.name == pool.name)
    return _document(view, use)


def _document(view: Manner, use: PoolUse) -> Document:
    pool = use.pool
    return {
        "name": pool.name,
        "slots": pool.slots,
        "description": pool.description or None,
        "include_deferred": pool.include_deferred,
        "occupied_slots": use.taken_slots,
        "open_slots": -1 if pool.slots == -1 else pool.slots - use.taken_slots,
        **{f"{state}_slots": use.slots_by_state.get(state, 0) for state in _COUNTED},
        **({"team_name": None} if view.is_v2 else {}),
    }
