"""Variables. A secret one is shown as a mask, and a mask that is sent back keeps it."""

import json
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, ClassVar

from fastapi import Depends, Response
from msgspec.structs import replace

from headwater.api.access import Caller, Configured, Operator, Store, audit
from headwater.api.airflow.bulk import BulkBody, Keeper, carry_out
from headwater.api.airflow.listings import Listing, by, patterns
from headwater.api.airflow.views import AirflowRouter, Manner, Mask, View, changes_in
from headwater.api.inputs import Body, Inert
from headwater.api.routing import Document, no_content
from headwater.model.errors import InvalidError
from headwater.model.secrets import Variable
from headwater.operations import secrets
from headwater.rules.searching import search_among
from headwater.rules.sensitive_names import sensitive_words
from headwater.rules.shown_secrets import restored_variable, shown_variable
from headwater.store.database import Transaction
from headwater.store.secrets import describe_variables

router = AirflowRouter("Variables")

_ONE = "/variables/{variable_key:path}"
_ORDERS = by("key", "description", id="key")


async def _sensitive_words(settings: Configured) -> frozenset[str]:
    core = settings.runner.airflow_config.get("core", {})
    return sensitive_words(core.get("sensitive_var_conn_names", ""))


Sensitive = Annotated[frozenset[str], Depends(_sensitive_words)]


class VariableBody(Body):
    inert: ClassVar[Inert] = {"team_name": None}

    key: str
    value: Any
    description: str | None = None


@router.v1("GET /variables", Listing(_ORDERS))
@router.v2("GET /variables", Listing(_ORDERS, patterns("variable_key", "key")))
def list_variables(view: View, _caller: Operator, database: Store, words: Sensitive) -> Response:
    with database.read() as tx:
        described = describe_variables(tx)
        keys = search_among(described, {"key": str, "description": described.get}, view.search)
        found = keys.map(lambda key: secrets.require_variable(tx, key))
    return view.page("variables", found, lambda _, each: _document(view, each, words))


@router.both(f"GET {_ONE}")
def get_variable(
    variable_key: str, view: View, _caller: Operator, database: Store, words: Sensitive
) -> Response:
    with database.read() as tx:
        return view.one(_document(view, secrets.require_variable(tx, variable_key), words))


@router.v1("POST /variables")
@router.v2("POST /variables", status_code=201)
def create_variable(
    body: VariableBody, view: View, caller: Operator, database: Store, words: Sensitive
) -> Response:
    """Airflow 2 replaces one that exists, and Airflow 3 refuses to."""
    with database.write() as tx:
        _create(tx, caller, body, "fail" if view.is_v2 else "overwrite")
        return view.created(_document(view, secrets.require_variable(tx, body.key), words))


@router.both(f"PATCH {_ONE}")
def patch_variable(
    variable_key: str,
    body: VariableBody,
    view: View,
    caller: Operator,
    database: Store,
    words: Sensitive,
    update_mask: Mask = None,
) -> Response:
    with database.write() as tx:
        changed = _change(tx, caller, words, variable_key, body, update_mask)
    return view.one(_document(view, changed, words))


@router.both(f"DELETE {_ONE}", status_code=204)
def delete_variable(variable_key: str, caller: Operator, database: Store) -> Response:
    with database.write() as tx:
        _delete(tx, caller, variable_key)
    return no_content()


@router.v2("PATCH /variables")
def change_many_variables(
    body: BulkBody[VariableBody], view: View, caller: Operator, database: Store, words: Sensitive
) -> Response:
    with database.write() as tx:
        create, delete = partial(_create, tx, caller), partial(_delete, tx, caller)
        keeper = Keeper(attrgetter("key"), create, partial(_change, tx, caller, words), delete)
        return view.one(carry_out(tx, body, keeper))


def _create(
    tx: Transaction, caller: Caller, body: VariableBody, if_exists: secrets.IfExists = "fail"
) -> None:
    variable = Variable(body.key, _as_text(body.value), body.description)
    secrets.import_variables(tx, [variable], if_exists)
    audit(tx, caller, "variables set", body.key)


def _change(
    tx: Transaction, caller: Caller, words: frozenset[str], key: str, body: VariableBody, mask: Mask
) -> Variable:
    if body.key != key:
        raise InvalidError("The body's key is not the path's. A Variable cannot be renamed.")
    texts = {"key": key, "value": _as_text(body.value), "description": body.description or ""}
    changes = {name: texts[name] for name in changes_in(body, mask)}
    old = secrets.require_variable(tx, key)
    new = restored_variable(replace(old, **changes), old, words)
    secrets.set_variable(tx, new)
    audit(tx, caller, "variables set", key)
    return new


def _delete(tx: Transaction, caller: Caller, key: str) -> None:
    secrets.delete_variable(tx, key)
    audit(tx, caller, "variables delete", key)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _document(view: Manner, variable: Variable, words: frozenset[str]) -> Document:
    value = shown_variable(variable, words).value
    common = {"key": variable.key, "value": value, "description": variable.description or None}
    return common | ({"is_encrypted": True, "team_name": None} if view.is_v2 else {})
