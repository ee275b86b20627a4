"""Variables. A secret one is shown as a mask, and a mask that is sent back keeps it."""

import json
from typing import Annotated, Any, ClassVar

from fastapi import Depends, Response
from msgspec.structs import replace

from headwater.api.access import Configured, Operator, Store, audit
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
    variable = Variable(body.key, _as_text(body.value), body.description)
    with database.write() as tx:
        secrets.import_variables(tx, [variable], "fail" if view.is_v2 else "overwrite")
        audit(tx, caller, "variables set", body.key)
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
    if body.key != variable_key:
        raise InvalidError("The body's key is not the path's. A Variable cannot be renamed.")
    changes = {name: _as_text(each) for name, each in changes_in(body, update_mask).items()}
    with database.write() as tx:
        old = secrets.require_variable(tx, variable_key)
        new = restored_variable(replace(old, **changes), old, words)
        secrets.set_variable(tx, new)
        audit(tx, caller, "variables set", variable_key)
    return view.one(_document(view, new, words))


@router.both(f"DELETE {_ONE}", status_code=204)
def delete_variable(variable_key: str, caller: Operator, database: Store) -> Response:
    with database.write() as tx:
        secrets.delete_variable(tx, variable_key)
        audit(tx, caller, "variables delete", variable_key)
    return no_content()


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _document(view: Manner, variable: Variable, words: frozenset[str]) -> Document:
    value = shown_variable(variable, words).value
    common = {"key": variable.key, "value": value, "description": variable.description or None}
    return common | ({"is_encrypted": True, "team_name": None} if view.is_v2 else {})
