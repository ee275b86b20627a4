"""Variables and Connections, encrypted at rest. Every change leaves a nudge."""

import sqlalchemy as sa

from headwater.model.base import decode, encode
from headwater.model.secrets import Connection, Variable
from headwater.store.database import Transaction
from headwater.store.nudges import Nudge, leave_nudge
from headwater.store.schema import connection, variable

_VARIABLE = sa.select(variable).where(variable.c.key == sa.bindparam("key"))
_CONNECTION = sa.select(connection.c.sealed).where(connection.c.conn_id == sa.bindparam("conn_id"))


def get_variable(tx: Transaction, key: str) -> Variable | None:
    row = tx.execute(_VARIABLE, {"key": key}).first()
    return None if row is None else Variable(key, tx.cipher.unseal(row.sealed), row.description)


def describe_variables(tx: Transaction) -> dict[str, str | None]:
    """Each key with its description. Nothing is decrypted."""
    rows = tx.execute(sa.select(variable.c.key, variable.c.description))
    return dict(sorted((row.key, row.description) for row in rows))


def list_variable_keys(tx: Transaction, prefix: str = "") -> list[str]:
    return [key for key in describe_variables(tx) if key.startswith(prefix)]


def put_variable(tx: Transaction, record: Variable) -> None:
    """Without a description, a stored one stays."""
    values = {"key": record.key, "sealed": tx.cipher.seal(record.value)}
    if record.description is not None:
        values["description"] = record.description
    tx.upsert(variable, values)
    leave_nudge(tx, Nudge(variable=record.key))


def delete_variable(tx: Transaction, key: str) -> bool:
    """False if there was none."""
    deleted = bool(tx.execute(variable.delete().where(variable.c.key == key)).rowcount)
    if deleted:
        leave_nudge(tx, Nudge(variable=key))
    return deleted


def get_connection(tx: Transaction, conn_id: str) -> Connection | None:
    sealed = tx.execute(_CONNECTION, {"conn_id": conn_id}).scalar()
    return None if sealed is None else decode(tx.cipher.unseal(sealed), Connection)


def list_connection_ids(tx: Transaction) -> list[str]:
    return sorted(tx.execute(sa.select(connection.c.conn_id)).scalars())


def put_connection(tx: Transaction, record: Connection) -> None:
    sealed = tx.cipher.seal(encode(record).decode())
    tx.upsert(connection, {"conn_id": record.conn_id, "sealed": sealed})
    leave_nudge(tx, Nudge(connection=record.conn_id))


def delete_connection(tx: Transaction, conn_id: str) -> bool:
    """False if there was none."""
    deleted = bool(tx.execute(connection.delete().where(connection.c.conn_id == conn_id)).rowcount)
    if deleted:
        leave_nudge(tx, Nudge(connection=conn_id))
    return deleted
