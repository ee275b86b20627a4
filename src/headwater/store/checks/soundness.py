"""Whether the store can be read at all: its file, its values, its references and its secrets.

These go by the schema's metadata, so they cover any table that is added.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import sqlalchemy as sa

from headwater.model.base import decode
from headwater.model.breaches import ROWS_SHOWN, Breach
from headwater.model.errors import HeadwaterError
from headwater.model.runs import DagStatus
from headwater.model.states import RunState, RunType, TaskState
from headwater.store import schema
from headwater.store.checks.offenders import offenders
from headwater.store.columns import Encoded, Moment
from headwater.store.database import Transaction
from headwater.store.sealed import SEALED_COLUMNS, sealed_values
from headwater.store.sequences import counted_tables, last_given

_WORDS: dict[sa.Column[Any], list[str]] = {
    schema.dag.c.status: [each.value for each in DagStatus],
    schema.dag_run.c.state: [each.value for each in RunState],
    schema.dag_run.c.run_type: [each.value for each in RunType],
    schema.task_instance.c.state: [each.value for each in TaskState if each is not TaskState.NONE],
}
_MOMENT_AS_TEXT = "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9] [0-2][0-9]:[0-5][0-9]:[0-5][0-9]*"


def _is_sqlite(tx: Transaction) -> bool:
    return tx.connection.dialect.name == "sqlite"


def check_file(tx: Transaction) -> Iterator[Breach]:
    """SQLite's own check of its pages and indexes. Other checks judge the constraints."""
    if not _is_sqlite(tx):
        return
    try:
        lines = tx.execute(sa.text("PRAGMA integrity_check")).scalars().all()
    except sa.exc.OperationalError:
        raise
    except sa.exc.DatabaseError as error:
        lines = [str(error.orig)]
    if problems := [
        {"problem": line}
        for line in lines
        if line != "ok" and not line.startswith("CHECK constraint failed in delivery")
    ]:
        message = "SQLite finds the file damaged. Restore a backup."
        yield Breach("file_damaged", message, "", len(problems), tuple(problems[:ROWS_SHOWN]))


def check_tables(tx: Transaction) -> Iterator[Breach]:
    found = sa.inspect(tx.connection).get_multi_columns()
    present = {(name, column["name"]) for (_, name), columns in found.items() for column in columns}
    for table in schema.metadata.sorted_tables:
        if lost := [
            {"column": str(c.name)} for c in table.c if (table.name, c.name) not in present
        ]:
            message = "A table or some of its columns are missing."
            yield Breach(
                "table_missing", message, str(table.name), len(lost), tuple(lost[:ROWS_SHOWN])
            )


def check_values(tx: Transaction) -> Iterator[Breach]:
    for table in schema.metadata.sorted_tables:
        key = [sa.type_coerce(each, sa.types.NULLTYPE) for each in table.primary_key]
        for column in table.columns:
            if (unreadable := _unreadable(tx, column)) is not None:
                message = f"A value of the column {column.name} cannot be read."
                query = sa.select(*key).where(column.is_not(None), unreadable)
                yield from offenders(tx, "value_unreadable", message, table, query)


def _unreadable(tx: Transaction, column: sa.Column[Any]) -> sa.ColumnElement[bool] | None:
    """None if no value is. PostgreSQL itself keeps bad JSON and bad times out."""
    text = sa.type_coerce(column, sa.Text)
    if column in _WORDS:
        return column.not_in(_WORDS[column])
    if isinstance(column.type, Encoded):
        distinct = sa.select(text).where(column.is_not(None)).distinct()
        values = tx.execute(distinct.execution_options(yield_per=500)).scalars()
        bad = [value for value in values if not _decodes(value, column.type.kind)]
        return text.in_(bad[:1000]) if bad else None
    if _is_sqlite(tx) and isinstance(column.type, sa.JSON):
        return sa.func.json_valid(text) == 0
    if _is_sqlite(tx) and isinstance(column.type, Moment) and column.computed is None:
        return ~text.op("GLOB", is_comparison=True)(_MOMENT_AS_TEXT)
    return None


def _decodes(text: str, kind: Any) -> bool:
    try:
        decode(text, kind)
    except (msgspec.DecodeError, TypeError):
        return False
    return True


def check_references(tx: Transaction) -> Iterator[Breach]:
    references = [
        (each.parent, each.column, sa.true())
        for table in schema.metadata.sorted_tables
        for each in sorted(table.foreign_keys, key=lambda each: each.parent.name)
    ]
    state = schema.stored_state.c
    by_scope: Any = (state.owner_id, schema.task_instance.c.id, state.scope == "task")
    for column, target, applies in [*references, by_scope]:
        other = target.table.alias()
        exists = sa.exists().where(other.c[target.name] == column)
        names = dict.fromkeys([*column.table.primary_key, column])
        query = sa.select(*names).where(applies, column.is_not(None), ~exists)
        message = f"The column {column.name} refers to a row of {target.table.name} that is gone."
        yield from offenders(tx, "reference_dangling", message, column.table, query)


def check_counters(tx: Transaction) -> Iterator[Breach]:
    """A counter only grows, so one that is newer than the snapshot raises no alarm."""
    for table in counted_tables(tx):
        query = sa.select(table.c.id).where(table.c.id > last_given(tx, table))
        message = "The counter of ids is behind these rows, so an id can be given out twice."
        yield from offenders(tx, "counter_behind", message, table, query)


def check_secrets(tx: Transaction) -> Iterator[Breach]:
    for column in SEALED_COLUMNS:
        keys, message = [], ""
        for sealed in sealed_values(tx, column, needed=True):
            try:
                for token in sealed.tokens:
                    tx.cipher.unseal(token)
            except HeadwaterError as error:
                keys.append(sealed.key)
                message = str(error)
        if keys:
            rows = tuple(keys[:ROWS_SHOWN])
            yield Breach("secret_unreadable", message, str(column.table.name), len(keys), rows)
