"""DAGs, their versions and the files that they come from."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.base import Record, encode
from headwater.model.definitions import DagDefinition
from headwater.model.dialects import Dialect
from headwater.model.findings import Finding, LoadError
from headwater.model.runs import Dag, DagStatus
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import dag, dag_file, dag_source, dag_version


class FileState(Record, frozen=True):
    file: str
    errors: tuple[LoadError, ...]
    findings: tuple[Finding, ...]
    loaded_at: datetime


_DAGS = sa.select(
    *dag.c["dag_id", "file", "version_id", "is_paused", "status", "status_since"],
    *dag.c["last_tick", "next_tick", "clock_error", "round_ends"],
)
_ONE = Prepared(_DAGS.where(dag.c.dag_id == sa.bindparam("dag_id")))
_UPDATE = Prepared(dag.update().where(dag.c.dag_id == sa.bindparam("which")))
_DEFINITION = sa.select(dag_version.c.definition).where(dag_version.c.id == sa.bindparam("id"))
_INSERT = Prepared(dag.insert())
_DIALECT = Prepared(sa.select(dag.c.dialect).where(dag.c.dag_id == sa.bindparam("dag_id")))
_VERSION = Prepared(
    sa.select(dag_version.c.id, dag_version.c.source_digest)
    .where(dag_version.c.dag_id == sa.bindparam("dag_id"))
    .where(dag_version.c.digest == sa.bindparam("digest"))
)
_NEW_VERSION = Prepared(dag_version.insert().returning(dag_version.c.id))
_REVISE = Prepared(
    dag_version.update()
    .where(dag_version.c.id == sa.bindparam("which"))
    .where(dag_version.c.source_digest == sa.bindparam("source"))
)
_SOURCE = Prepared(
    sa.select(dag_source.c.digest).where(dag_source.c.digest == sa.bindparam("digest"))
)
_NEW_SOURCE = Prepared(dag_source.insert())
_FILES = sa.select(*dag_file.c[FileState.__struct_fields__])
_NEW_FILE = Prepared(dag_file.insert())
_UPDATE_FILE = Prepared(dag_file.update().where(dag_file.c.file == sa.bindparam("which")))
_CURRENT_SOURCE = Prepared(
    sa.select(dag_version.c.source_digest).where(
        dag_version.c.id == dag.c.version_id, dag.c.dag_id == sa.bindparam("dag_id")
    )
)


def _dag(row: Sequence[Any]) -> Dag:
    return Dag(row[0], row[1], row[2], row[3], DagStatus(row[4]), *row[5:])


def _values(record: Dag) -> dict[str, Any]:
    return {
        "file": record.file,
        "version_id": record.version_id,
        "is_paused": record.paused,
        "status": record.status.value,
        "status_since": record.status_since,
        "last_tick": record.last_tick,
        "next_tick": record.next_tick,
        "clock_error": record.clock_error,
        "round_ends": record.round_ends,
    }


def get_dag(tx: Transaction, dag_id: str) -> Dag | None:
    row = tx.execute(_ONE, {"dag_id": dag_id}).first()
    return None if row is None else _dag(row)


def list_dags(tx: Transaction) -> list[Dag]:
    return [_dag(row) for row in tx.execute(_DAGS.order_by(dag.c.dag_id))]


def list_defined(tx: Transaction) -> list[tuple[Dag, DagDefinition]]:
    """Every DAG, with its latest version."""
    query = _DAGS.add_columns(dag_version.c.definition).join_from(dag, dag_version)
    return [(_dag(row[:-1]), row[-1]) for row in tx.execute(query.order_by(dag.c.dag_id))]


def update_dag(tx: Transaction, record: Dag) -> None:
    tx.execute(_UPDATE, {"which": record.dag_id, **_values(record)})


def register_dag(tx: Transaction, record: Dag, definition: DagDefinition) -> None:
    """Create the DAG or move it to a new version."""
    values = {
        **_values(record),
        "dialect": definition.dialect.dialect.value,
        "schedule": definition.schedule,
    }
    if not tx.execute(_UPDATE, {"which": record.dag_id, **values}).rowcount:
        tx.execute(_INSERT, {"dag_id": record.dag_id, **values})


def stored_dialects(tx: Transaction, dag_ids: Collection[str]) -> dict[str, Dialect]:
    found = ((dag_id, tx.execute(_DIALECT, {"dag_id": dag_id}).scalar()) for dag_id in dag_ids)
    return {dag_id: Dialect(dialect) for dag_id, dialect in found if dialect is not None}


def get_definition(tx: Transaction, version_id: int) -> DagDefinition:
    definition: DagDefinition = tx.execute(_DEFINITION, {"id": version_id}).scalar_one()
    return definition


def keep_source(tx: Transaction, text: str) -> str:
    """Gives the digest that a version refers to the text by."""
    digest = hashlib.sha256(text.encode()).hexdigest()
    if tx.execute(_SOURCE, {"digest": digest}).first() is None:
        tx.execute(_NEW_SOURCE, {"digest": digest, "text": text})
    return digest


def get_source(tx: Transaction, version_id: int) -> str:
    """The latest text of the file that gave this version."""
    query = sa.select(dag_source.c.text).join(dag_version).where(dag_version.c.id == version_id)
    return str(tx.execute(query).scalar_one())


def _version_key(definition: DagDefinition) -> dict[str, Any]:
    return {"dag_id": definition.dag_id, "digest": hashlib.sha256(encode(definition)).hexdigest()}


def current_source_digest(tx: Transaction, dag_id: str) -> str:
    return str(tx.execute(_CURRENT_SOURCE, {"dag_id": dag_id}).scalar())


def keep_version(
    tx: Transaction, definition: DagDefinition, source_digest: str, now: datetime
) -> int:
    """The id of the version with exactly this definition, which is made if it is new."""
    key = _version_key(definition)
    known = tx.execute(_VERSION, key).first()
    if known is None:
        row = {**key, "definition": definition, "source_digest": source_digest, "created_at": now}
        return int(tx.execute(_NEW_VERSION, row).scalar())
    if known[1] != source_digest:
        tx.execute(_REVISE, {"which": known[0], "source": known[1], "source_digest": source_digest})
    return int(known[0])


def revise_version(
    tx: Transaction, version_id: int, definition: DagDefinition, source_digest: str
) -> bool:
    """Rewrite it in place. False if it came from another text, or another version is the same."""
    key = _version_key(definition)
    known = tx.execute(_VERSION, key).first()
    if known is not None:
        return tuple(known) == (version_id, source_digest)
    which = {"which": version_id, "source": source_digest}
    return bool(tx.execute(_REVISE, {**which, **key, "definition": definition}).rowcount)


def record_file(tx: Transaction, state: FileState) -> None:
    values = {"errors": state.errors, "findings": state.findings, "loaded_at": state.loaded_at}
    if not tx.execute(_UPDATE_FILE, {"which": state.file, **values}).rowcount:
        tx.execute(_NEW_FILE, {"file": state.file, **values})


def forget_file(tx: Transaction, file: str) -> None:
    tx.execute(dag_file.delete().where(dag_file.c.file == file))


def get_file(tx: Transaction, file: str) -> FileState | None:
    row = tx.execute(_FILES.where(dag_file.c.file == file)).first()
    return None if row is None else FileState(*row)


def list_files(tx: Transaction) -> list[FileState]:
    return [FileState(*row) for row in tx.execute(_FILES.order_by(dag_file.c.file))]
