"""Reading and changing Variables and Connections."""

from collections.abc import Collection, Sequence
from typing import Literal, NoReturn

from headwater.model.base import Record
from headwater.model.errors import ConflictError, InvalidError, NotFoundError
from headwater.model.secrets import Connection, Variable
from headwater.rules.payloads import check_name, parse_json
from headwater.rules.suggestions import did_you_mean
from headwater.store import secrets
from headwater.store.database import Transaction

IfExists = Literal["overwrite", "skip", "fail"]


class Imported(Record, frozen=True):
    stored: list[str]
    skipped: list[str]


def require_variable(tx: Transaction, key: str) -> Variable:
    return secrets.get_variable(tx, key) or _missing(
        "Variable", key, secrets.list_variable_keys(tx)
    )


def list_variables(tx: Transaction) -> list[Variable]:
    return [require_variable(tx, key) for key in secrets.list_variable_keys(tx)]


def set_variable(tx: Transaction, variable: Variable) -> None:
    check_name(variable.key, "A Variable's key")
    _check_unicode(f"Variable {variable.key!r}", variable.value, variable.description)
    secrets.put_variable(tx, variable)


def delete_variable(tx: Transaction, key: str) -> None:
    if not secrets.delete_variable(tx, key):
        _missing("Variable", key, secrets.list_variable_keys(tx))


def import_variables(
    tx: Transaction, variables: Sequence[Variable], if_exists: IfExists
) -> Imported:
    keys = [each.key for each in variables]
    result = _sort_out("Variable", keys, set(secrets.list_variable_keys(tx)), if_exists)
    wanted = set(result.stored)
    for variable in variables:
        if variable.key in wanted:
            set_variable(tx, variable)
    return result


def require_connection(tx: Transaction, conn_id: str) -> Connection:
    found = secrets.get_connection(tx, conn_id)
    return found or _missing("Connection", conn_id, secrets.list_connection_ids(tx))


def list_connections(tx: Transaction) -> list[Connection]:
    return [require_connection(tx, conn_id) for conn_id in secrets.list_connection_ids(tx)]


def set_connection(tx: Transaction, connection: Connection) -> None:
    check_name(connection.conn_id, "A Connection's id")
    what = f"Connection {connection.conn_id!r}"
    _check_unicode(what, *(getattr(connection, name) for name in Connection.__struct_fields__))
    if connection.extra and not isinstance(
        parse_json(connection.extra, f"The extra of {what}"), dict
    ):
        raise InvalidError(f"The extra of {what} must be a JSON object.")
    secrets.put_connection(tx, connection)


def delete_connection(tx: Transaction, conn_id: str) -> None:
    if not secrets.delete_connection(tx, conn_id):
        _missing("Connection", conn_id, secrets.list_connection_ids(tx))


def import_connections(
    tx: Transaction, connections: Sequence[Connection], if_exists: IfExists
) -> Imported:
    ids = [each.conn_id for each in connections]
    result = _sort_out("Connection", ids, set(secrets.list_connection_ids(tx)), if_exists)
    wanted = set(result.stored)
    for connection in connections:
        if connection.conn_id in wanted:
            set_connection(tx, connection)
    return result


def _sort_out(kind: str, names: list[str], existing: set[str], if_exists: IfExists) -> Imported:
    clashes = [name for name in names if name in existing]
    if clashes and if_exists == "fail":
        raise ConflictError(
            f"{kind} {clashes[0]!r} already exists, so nothing was stored. "
            "Delete it, or ask to overwrite it."
        )
    if if_exists == "overwrite":
        return Imported(names, [])
    return Imported([name for name in names if name not in existing], clashes)


def _check_unicode(what: str, *values: object) -> None:
    try:
        "".join(map(str, values)).encode()
    except UnicodeEncodeError:
        raise InvalidError(f"{what} is not valid Unicode. Give it as UTF-8.") from None


def _missing(kind: str, name: str, known: Collection[str]) -> NoReturn:
    raise NotFoundError(f"{kind} {name!r} is not stored.{did_you_mean(name, known)}")
