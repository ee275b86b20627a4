"""What each file's stored DAGs were made from."""

import hashlib
from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from headwater.model.base import encode
from headwater.model.loading import Basis
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import connection, dag_file, variable

_C = dag_file.c
_KEEP = Prepared(dag_file.update().where(_C.file == sa.bindparam("which")))
_VARIABLES = sa.select(variable.c.key, variable.c.sealed)
_CONNECTIONS = sa.select(connection.c.conn_id, connection.c.sealed)


def keep_basis(tx: Transaction, file: str, basis: Basis) -> None:
    named = _VARIABLES.where(variable.c.key.in_(basis.variables)) if basis.variables else None
    variables = _sealed(tx, _VARIABLES if basis.prefixes else named)
    used = connection.c.conn_id.in_(basis.connections) if basis.connections else None
    connections = _sealed(tx, None if used is None else _CONNECTIONS.where(used))
    digest = _secrets_digest(basis, variables, connections)
    tx.execute(_KEEP, {"which": file, "basis": basis, "secrets_digest": digest})


def standing_bases(tx: Transaction) -> dict[str, Basis]:
    """By file, of those that loaded well and whose Variables and Connections are as they were."""
    variables, connections = _sealed(tx, _VARIABLES), _sealed(tx, _CONNECTIONS)
    rows = tx.execute(sa.select(_C.file, _C.errors, _C.basis, _C.secrets_digest))
    return {
        file: basis
        for file, errors, basis, digest in rows
        if basis and not errors and digest == _secrets_digest(basis, variables, connections)
    }


def _sealed(tx: Transaction, query: sa.Executable | None) -> dict[str, str]:
    rows: Iterable[sa.Row[str, str]] = () if query is None else tx.execute(query)
    return {row[0]: row[1] for row in rows}


def _secrets_digest(
    basis: Basis, variables: Mapping[str, str], connections: Mapping[str, str]
) -> str:
    """Of the encrypted values, which tell nothing and differ after every write."""
    listed = sorted(k for k in variables if k.startswith(basis.prefixes)) if basis.prefixes else []
    read = [*map(variables.get, basis.variables), *map(connections.get, basis.connections)]
    return hashlib.sha256(encode((listed, read))).hexdigest()
