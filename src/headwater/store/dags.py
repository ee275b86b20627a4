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
from headwater.store.database import Transaction, in_batches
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
_VERSION = sa.select(dag_version.c.id, dag_version.c.source_digest).where(
    dag_version.c.dag_id == sa.bindparam("dag_id"), dag_version.c.digest == sa.bindparam("digest")
)
_SOURCE = sa.select(dag_source.c.digest).where(dag_source.c.digest == sa.bindparam("digest"))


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
        tx.execute(dag.insert(), {"dag_id": record.dag_id, **values})


def stored_dialects(tx: Transaction, dag_ids: Collection[str]) -> dict[str, Dialect]:
    query = sa.select(dag.c.dag_id, dag.c.dialect)
    return {
        row.dag_id: Dialect(row.dialect)
        for batch in in_batches(list(dag_ids))
        for row in tx.execute(query.where(dag.c.dag_id.in_(batch)))
    }


def get_definition(tx: Transaction, version_id: int) -> DagDefinition:
    definition: DagDefinition = tx.execute(_DEFINITION, {"id": version_id}).scalar_one()
    return definition


def keep_source(tx: Transaction, text: str) -> str:
    """Gives the digest that a version refers to the text by."""
    digest = hashlib.sha256(text.encode()).hexdigest()
    if tx.execute(_SOURCE, {"digest": digest}).first() is None:
        tx.execute(dag_source.insert(), {"digest": digest, "text": text})
    return digest


def get_source(tx: Transaction, version_id: int) -> str:
    """The latest text of the file that gave this version."""
    query = sa.select(dag_source.c.text).join(dag_version).where(dag_version.c.id == version_id)
    return str(tx.execute(query).scalar_one())


def keep_version(
    tx: Transaction, definition: DagDefinition, source_digest: str, now: datetime
) -> int:
    """The id of the version with exactly this definition, which is made if it is new."""
    key = {"dag_id": definition.dag_id, "digest": hashlib.sha256(encode(definition)).hexdigest()}
    known = tx.execute(_VERSION, key).first()
    if known is None:
        row = {**key, "definition": definition, "source_digest": source_digest, "created_at": now}
        return int(tx.execute(dag_version.insert().returning(dag_version.c.id), row).scalar_one())
    if known.source_digest != source_digest:
        same = dag_version.c.id == known.id
        tx.execute(dag_version.update().where(same).values(source_digest=source_digest))
    return int(known.id)


def record_file(tx: Transaction, state: FileState) -> None:
    tx.upsert(dag_file, {name: getattr(state, name) for name in FileState.__struct_fields__})


def forget_file(tx: Transaction, file: str) -> None:
    tx.execute(dag_file.delete().where(dag_file.c.file == file))


def get_file(tx: Transaction, file: str) -> FileState | None:
    row = tx.execute(sa.select(dag_file).where(dag_file.c.file == file)).first()
    return None if row is None else FileState(*row)


def list_files(tx: Transaction) -> list[FileState]:
    return [FileState(*row) for row in tx.execute(sa.select(dag_file).order_by(dag_file.c.file))]
