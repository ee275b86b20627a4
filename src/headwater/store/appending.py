"""Adding many rows to a table at once, and learning their ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.model.base import encode
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared, Rows

_LAST_ID = Prepared(sa.select(sa.func.last_insert_rowid()))
_DOCUMENT = sa.bindparam("document", type_=sa.Text)

Row = Mapping[str, Any]


class Appender:
    """For a table whose `id` counts up. All rows of one call name the same columns."""

    def __init__(self, table: sa.Table) -> None:
        self._table = table
        self._plain = Prepared(table.insert())
        self._returning = Prepared(table.insert().returning(table.c.id))
        self._documents: dict[tuple[object, ...], _FromDocument] = {}

    def add(self, tx: Transaction, rows: Sequence[Row]) -> None:
        if len(rows) > 1:
            self._as_document(tx, rows, returning=False)
        elif rows:
            tx.execute(self._plain, rows[0])

    def add_for_ids(self, tx: Transaction, rows: Sequence[Row]) -> Sequence[int]:
        """The ids rise in the order of the rows."""
        if len(rows) <= 1:
            return [tx.execute(self._returning, row).scalar() for row in rows]
        if tx.connection.dialect.name == "postgresql":
            return sorted(row[0] for row in self._as_document(tx, rows, returning=True))
        self._as_document(tx, rows, returning=False)
        # Nobody else writes meanwhile, so they follow one another.
        last = tx.execute(_LAST_ID).scalar()
        return range(last - len(rows) + 1, last + 1)

    def _as_document(self, tx: Transaction, rows: Sequence[Row], *, returning: bool) -> Rows:
        dialect, first = tx.connection.dialect, rows[0]
        # The document needs a field, even if the rows are all alike.
        varying = [name for name in first if _varies(rows, name)] or [*first][:1]
        shared = {name: value for name, value in first.items() if name not in varying}
        key = (dialect.name, returning, tuple(varying), tuple(shared))
        if key not in self._documents:
            self._documents[key] = _FromDocument(
                self._table, varying, list(shared), dialect, returning
            )
        return self._documents[key].run(tx, rows, shared)


def _varies(rows: Sequence[Row], name: str) -> bool:
    """By identity, as JSON values that are equal in Python, such as 1 and true, need not be."""
    first = rows[0][name]
    return any(row[name] is not first for row in rows)


class _FromDocument:
    """One statement, which is given what the rows share once, and the rest as JSON.

    The drivers' own way runs one for each row, and gives up the GIL for each.
    """

    def __init__(
        self,
        table: sa.Table,
        varying: Sequence[str],
        shared: Sequence[str],
        dialect: sa.Dialect,
        returning: bool,
    ) -> None:
        self._converters = {name: _converter(table.c[name].type, dialect) for name in varying}
        fields = _sqlite_fields if dialect.name == "sqlite" else _postgres_fields
        values = sa.select(
            *fields([table.c[name] for name in varying]),
            *(sa.bindparam(name, type_=table.c[name].type) for name in shared),
        )
        insert = table.insert().from_select([*varying, *shared], values)
        self._statement = Prepared(insert.returning(table.c.id) if returning else insert)

    def run(self, tx: Transaction, rows: Sequence[Row], shared: Row) -> Rows:
        document: list[dict[str, Any]] = [{} for _ in rows]
        for name, convert in self._converters.items():
            for row, fields in zip(rows, document, strict=True):
                if (value := row[name]) is not None:
                    fields[name] = value if convert is None else convert(value)
        return tx.execute(self._statement, {**shared, "document": encode(document).decode()})


def _converter(kind: sa.types.TypeEngine[Any], dialect: sa.Dialect) -> Callable[[Any], Any] | None:
    # JSON goes as text, since PostgreSQL would refuse a document that holds an escaped NUL.
    if isinstance(kind, sa.JSON):
        return lambda value: encode(value).decode()
    return kind.dialect_impl(dialect).bind_processor(dialect)


def _sqlite_fields(columns: Sequence[sa.ColumnElement[Any]]) -> list[sa.ColumnElement[Any]]:
    given = sa.func.json_each(_DOCUMENT).table_valued("value")
    return [sa.func.json_extract(given.c.value, f"$.{column.name}") for column in columns]


def _postgres_fields(columns: Sequence[sa.ColumnElement[Any]]) -> list[sa.ColumnElement[Any]]:
    fields = [
        sa.column(c.name, sa.Text if isinstance(c.type, sa.JSON) else c.type) for c in columns
    ]
    records = sa.func.json_to_recordset(sa.cast(_DOCUMENT, sa.JSON))
    given = records.table_valued(*fields).render_derived(with_types=True)
    return [sa.cast(given.c[column.name], column.type) for column in columns]
