"""Connections. Secrets are shown as masks, and a mask that is sent back keeps its secret."""

from functools import partial
from operator import attrgetter
from typing import Annotated, Any, ClassVar

from fastapi import Response
from msgspec.structs import asdict, replace
from pydantic import Field

from headwater.api.access import Admin, Caller, Store, audit
from headwater.api.airflow.bulk import BulkBody, Keeper, carry_out
from headwater.api.airflow.listings import Listing, by, patterns
from headwater.api.airflow.variables import Sensitive
from headwater.api.airflow.views import AirflowRouter, Manner, Mask, View, changes_in
from headwater.api.inputs import Body, Inert
from headwater.api.routing import Document, no_content
from headwater.model.errors import InvalidError
from headwater.model.secrets import Connection
from headwater.operations import secrets
from headwater.rules.searching import search_among
from headwater.rules.shown_secrets import restored_connection, shown_connection
from headwater.store.database import Transaction

router = AirflowRouter("Connections")

_ONE = "/connections/{connection_id}"
_SORTED = ("conn_id", "conn_type", "description", "host", "port")
_ORDERS = by(*_SORTED, connection_id="conn_id", id="conn_id")


class ConnectionChangeBody(Body):
    inert: ClassVar[Inert] = {"team_name": None}

    connection_id: str | None = None
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    login: str | None = None
    # Pydantic's models have a method called `schema`.
    database: str | None = Field(None, alias="schema")
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    password: str | None = None
    extra: str | None = None


class ConnectionBody(ConnectionChangeBody):
    connection_id: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    conn_type: str


@router.v1("GET /connections", Listing(_ORDERS))
@router.v2("GET /connections", Listing(_ORDERS, patterns("connection_id", "conn_id")))
def list_connections(view: View, _caller: Admin, database: Store, words: Sensitive) -> Response:
    with database.read() as tx:
        stored = secrets.list_connections(tx)
    found = search_among(stored, {name: attrgetter(name) for name in _SORTED}, view.search)
    return view.page("connections", found, lambda _, each: _document(view, each, words))


@router.both(f"GET {_ONE}")
def get_connection(
    connection_id: str, view: View, _caller: Admin, database: Store, words: Sensitive
) -> Response:
    with database.read() as tx:
        return view.one(_document(view, secrets.require_connection(tx, connection_id), words))


@router.v1("POST /connections")
@router.v2("POST /connections", status_code=201)
def create_connection(
    body: ConnectionBody, view: View, caller: Admin, database: Store, words: Sensitive
) -> Response:
    with database.write() as tx:
        return view.created(_document(view, _create(tx, caller, body), words))


@router.both(f"PATCH {_ONE}")
def patch_connection(
    connection_id: str,
    body: ConnectionChangeBody,
    view: View,
    caller: Admin,
    database: Store,
    words: Sensitive,
    update_mask: Mask = None,
) -> Response:
    with database.write() as tx:
        changed = _change(tx, caller, words, connection_id, body, update_mask)
    return view.one(_document(view, changed, words))


@router.both(f"DELETE {_ONE}", status_code=204)
def delete_connection(connection_id: str, caller: Admin, database: Store) -> Response:
    with database.write() as tx:
        _delete(tx, caller, connection_id)
    return no_content()


@router.v2("PATCH /connections")
def change_many_connections(
    body: BulkBody[ConnectionBody], view: View, caller: Admin, database: Store, words: Sensitive
) -> Response:
    with database.write() as tx:
        create, delete = partial(_create, tx, caller), partial(_delete, tx, caller)
        change = partial(_change, tx, caller, words)
        keeper = Keeper[ConnectionBody](attrgetter("connection_id"), create, change, delete)
        return view.one(carry_out(tx, body, keeper))


def _create(tx: Transaction, caller: Caller, body: ConnectionBody) -> Connection:
    connection = Connection(body.connection_id, **_fields(body, None))
    secrets.import_connections(tx, [connection], "fail")
    audit(tx, caller, "connections add", connection.conn_id)
    return connection


def _change(
    tx: Transaction,
    caller: Caller,
    words: frozenset[str],
    conn_id: str,
    body: ConnectionChangeBody,
    mask: Mask,
) -> Connection:
    if body.connection_id not in (None, conn_id):
        raise InvalidError("The body's id is not the path's. A Connection cannot be renamed.")
    old = secrets.require_connection(tx, conn_id)
    new = restored_connection(replace(old, **_fields(body, mask)), old, words)
    secrets.set_connection(tx, new)
    audit(tx, caller, "connections set", conn_id)
    return new


def _delete(tx: Transaction, caller: Caller, conn_id: str) -> None:
    secrets.delete_connection(tx, conn_id)
    audit(tx, caller, "connections delete", conn_id)


def _fields(body: Body, update_mask: list[str] | None) -> dict[str, Any]:
    return {name: v for name, v in changes_in(body, update_mask).items() if name != "connection_id"}


def _document(view: Manner, connection: Connection, words: frozenset[str]) -> Document:
    document = asdict(shown_connection(connection, words))
    document |= {"connection_id": document.pop("conn_id"), "conn_type": connection.conn_type or ""}
    if view.is_v2:
        return document | {"team_name": None}
    del document["password"]
    return document
