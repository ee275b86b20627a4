"""Variables, Connections and pools as the entries of Airflow's import and export files."""

import json
from typing import Any

import msgspec

from headwater.model.errors import InvalidError
from headwater.model.runs import Pool
from headwater.model.secrets import Connection, Variable
from headwater.rules.connections import (
    connection_fields,
    connection_from_fields,
    connection_uri,
    parse_connection,
)
from headwater.rules.suggestions import did_you_mean

_POOL_FIELDS = ("slots", "description", "include_deferred")


def _is_described(entry: object) -> bool:
    return isinstance(entry, dict) and "value" in entry and set(entry) <= {"value", "description"}


def variable_from_entry(key: str, entry: Any) -> Variable:
    description = None
    if _is_described(entry):
        entry, description = entry["value"], entry.get("description")
    try:
        value = entry if isinstance(entry, str) else json.dumps(entry, indent=2)
    except (TypeError, ValueError):
        raise InvalidError(f"The value of Variable {key!r} is neither text nor JSON.") from None
    return Variable(key, value, None if description is None else str(description))


def variable_entry(variable: Variable) -> object:
    """JSON is written as structure only where importing it gives back the very same text."""
    try:
        value = json.loads(variable.value)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        value = variable.value
    if json.dumps(value, indent=2) != variable.value or isinstance(value, str):
        value = variable.value
    if variable.description or (isinstance(value, dict) and "value" in value):
        return {"value": value, "description": variable.description}
    return value


def connection_from_entry(conn_id: str, entry: Any) -> Connection:
    if isinstance(entry, list) and len(entry) == 1:
        entry = entry[0]
    if isinstance(entry, str):
        return parse_connection(conn_id, entry)
    if not isinstance(entry, dict):
        raise InvalidError(f"Connection {conn_id!r} must be one URI, or one mapping of fields.")
    if entry.get("conn_id", conn_id) != conn_id:
        raise InvalidError(f"Connection {conn_id!r} has another conn_id inside it. Remove that.")
    for name, value in entry.items():
        if isinstance(value, bool | list | dict) and not name.startswith("extra"):
            raise InvalidError(f"The {name} of Connection {conn_id!r} must be text, in quotes.")
    return connection_from_fields(conn_id, entry)


def connection_entry(connection: Connection, form: str, *, as_uri: bool) -> object:
    if as_uri:
        return connection_uri(connection)
    fields = connection_fields(connection)
    return json.dumps(fields) if form == "env" else fields


def pool_from_entry(name: str, entry: Any) -> Pool:
    if not isinstance(entry, dict) or "slots" not in entry:
        raise InvalidError(f'Pool {name!r} must be a mapping with slots, such as {{"slots": 4}}.')
    given = {field: value for field, value in entry.items() if value is not None}
    for field in given:
        if field not in _POOL_FIELDS:
            fix = did_you_mean(field, _POOL_FIELDS, otherwise="Remove it.")
            raise InvalidError(f"Pool {name!r} has no field {field!r}.{fix}")
    try:
        return msgspec.convert(given | {"name": name}, Pool, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidError(f"Pool {name!r}: {error}.") from None


def pool_entry(pool: Pool) -> object:
    return {field: getattr(pool, field) for field in _POOL_FIELDS}
