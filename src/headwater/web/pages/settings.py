"""Pools, Variables and Connections. A value, a password or an extra can be set, and never read."""

from fastapi import APIRouter, Depends, Response
from msgspec.structs import asdict, replace

from headwater.api.access import Form, admin, operator, viewer
from headwater.model.errors import InvalidError
from headwater.model.runs import Pool
from headwater.model.secrets import Connection, Variable
from headwater.operations import pools, secrets
from headwater.operations.pool_use import pools_in_use
from headwater.rules.shown_secrets import restored_connection, shown_connection
from headwater.store.secrets import describe_variables, list_connection_ids
from headwater.web import forms
from headwater.web.paging import Number, numbered
from headwater.web.visits import Visiting, go

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])
_OPERATOR, _ADMIN = [Depends(operator)], [Depends(admin)]

_OPEN_FIELDS = ("conn_type", "description", "host", "schema", "login")


@router.get("/pools")
def pool_list(visit: Visiting, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        return visit.page("pools", page=numbered(visit.to, pools_in_use(tx), page))


@router.get("/pools/edit", dependencies=_OPERATOR)
def pool_form(visit: Visiting, name: str = "") -> Response:
    with visit.database.read() as tx:
        stored = asdict(pools.require_pool(tx, name)) if name else {}
    return visit.page("pool_form", form={key: v for key, v in stored.items() if v is not False})


@router.post("/pools/edit", dependencies=_OPERATOR)
def save_pool(visit: Visiting, fields: Form) -> Response:
    def act() -> str:
        name, slots = fields.get("name", ""), forms.whole(fields, "slots", "The slots", -1)
        if slots is None:
            raise InvalidError("Give a number of slots, or -1 for no limit.")
        pool = Pool(name, slots, fields.get("description", ""), "include_deferred" in fields)
        with visit.change("pools set", name) as tx:
            pools.set_pool(tx, pool)
        return visit.to("/pools", done="saved")

    return visit.submit(act, lambda error: visit.page("pool_form", error, form=fields))


@router.post("/pools/delete", dependencies=_OPERATOR)
def delete_pool(visit: Visiting, name: str) -> Response:
    with visit.change("pools delete", name) as tx:
        pools.delete_pool(tx, name)
    return go(visit.to("/pools", done="deleted"))


@router.get("/variables")
def variable_list(visit: Visiting, q: str = "", page: Number = 1) -> Response:
    with visit.database.read() as tx:
        found = [each for each in describe_variables(tx).items() if q.lower() in each[0].lower()]
    return visit.page("variables", page=numbered(visit.to, found, page))


@router.get("/variables/edit", dependencies=_OPERATOR)
def variable_form(visit: Visiting, key: str = "") -> Response:
    with visit.database.read() as tx:
        description = secrets.require_variable(tx, key).description if key else None
    return visit.page("variable_form", form={"key": key, "description": description or ""})


@router.post("/variables/edit", dependencies=_OPERATOR)
def save_variable(visit: Visiting, fields: Form, key: str = "") -> Response:
    def act() -> str:
        name, value = key or fields.get("key", ""), forms.lines(fields, "value")
        with visit.change("variables set", name) as tx:
            value = value or (secrets.require_variable(tx, key).value if key else "")
            variable = Variable(name, value, fields.get("description", ""))
            secrets.import_variables(tx, [variable], "overwrite" if key else "fail")
        return visit.to("/variables", done="saved")

    return visit.submit(act, lambda error: visit.page("variable_form", error, form=fields))


@router.post("/variables/delete", dependencies=_OPERATOR)
def delete_variable(visit: Visiting, key: str) -> Response:
    with visit.change("variables delete", key) as tx:
        secrets.delete_variable(tx, key)
    return go(visit.to("/variables", done="deleted"))


@router.get("/connections", dependencies=_ADMIN)
def connection_list(visit: Visiting, q: str = "", page: Number = 1) -> Response:
    with visit.database.read() as tx:
        ids = [each for each in list_connection_ids(tx) if q.lower() in each.lower()]
        shown = numbered(visit.to, ids, page)
        rows = [_without_secrets(secrets.require_connection(tx, each)) for each in shown.rows]
    return visit.page("connections", page=shown, rows=rows)


@router.get("/connections/edit", dependencies=_ADMIN)
def connection_form(visit: Visiting, conn_id: str = "") -> Response:
    with visit.database.read() as tx:
        stored = (
            asdict(_without_secrets(secrets.require_connection(tx, conn_id))) if conn_id else {}
        )
    return visit.page("connection_form", form={k: v for k, v in stored.items() if v is not None})


@router.post("/connections/edit", dependencies=_ADMIN)
def save_connection(visit: Visiting, fields: Form, conn_id: str = "") -> Response:
    def act() -> str:
        name = conn_id or fields.get("conn_id", "")
        with visit.change("connections edit" if conn_id else "connections add", name) as tx:
            old = secrets.require_connection(tx, conn_id) if conn_id else Connection(name)
            secrets.import_connections(
                tx, [_edited(old, fields)], "overwrite" if conn_id else "fail"
            )
        return visit.to("/connections", done="saved")

    return visit.submit(act, lambda error: visit.page("connection_form", error, form=fields))


@router.post("/connections/delete", dependencies=_ADMIN)
def delete_connection(visit: Visiting, conn_id: str) -> Response:
    with visit.change("connections delete", conn_id) as tx:
        secrets.delete_connection(tx, conn_id)
    return go(visit.to("/connections", done="deleted"))


def _without_secrets(connection: Connection) -> Connection:
    """Templates learn only whether each is set. A host may be a URL with a password in it."""
    password, extra = connection.password and "set", connection.extra and "set"
    return replace(shown_connection(connection, ()), password=password, extra=extra)


def _edited(old: Connection, fields: forms.Fields) -> Connection:
    """A secret that is left empty stays, unless it is to be forgotten."""
    new = replace(
        old,
        **{name: forms.text(fields, name) for name in _OPEN_FIELDS},
        port=forms.whole(fields, "port", "The port"),
        password=fields.get("password") or (None if "forget_password" in fields else old.password),
        extra=forms.text(fields, "extra") or (None if "forget_extra" in fields else old.extra),
    )
    return replace(new, host=restored_connection(new, old, ()).host)
