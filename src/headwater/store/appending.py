"""Adding many rows to a table at once, and learning their ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.model.base import encode
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared

_LAST_ID = Prepared(sa.select(sa.func.last_insert_rowid()))

Row = Mapping[str, Any]


class Appender:
    """For a table whose `id` counts up. All rows of one call name the same columns."""

    def __init__(self, table: sa.Table) -> None:
        self._table = table
        self._plain = Prepared(table.insert())
        self._returning = Prepared(table.insert().returning(table.c.id))
        self._documents: dict[tuple[str, ...], _FromDocument] = {}

    def add(self, tx: Transaction, rows: Sequence[Row]) -> None:
        if len(rows) > 1 and tx.connection.dialect.name == "postgresql":
            self._as_document(tx, rows)
        elif rows:
            tx.execute(self._plain, list(rows))

    def add_for_ids(self, tx: Transaction, rows: Sequence[Row]) -> Sequence[int]:
        """The ids rise in the order of the rows."""
        if len(rows) <= 1:
            return [tx.execute(self._returning, row).scalar() for row in rows]
        if tx.connection.dialect.name == "postgresql":
            return self._as_document(tx, rows)
        tx.execute(self._plain, list(rows))
        # Nobody else writes meanwhile, so they follow one another.
        last = tx.execute(_LAST_ID).scalar()
        return range(last - len(rows) + 1, last + 1)

    def _as_document(self, tx: Transaction, rows: Sequence[Row]) -> list[int]:
        names = tuple(rows[0])
        if names not in self._documents:
            self._documents[names] = _FromDocument(self._table, names, tx.connection.dialect)
        return self._documents[names].run(tx, rows)


class _FromDocument:
    """One statement whose parameter is the rows as JSON. The driver's own way sends one a row."""

    def __init__(self, table: sa.Table, names: Sequence[str], dialect: sa.Dialect) -> None:
        self._converters: list[tuple[str, Callable[[Any], Any]]] = []
        fields, values = [], []
        for name in names:
            kind, quoted = table.c[name].type, dialect.identifier_preparer.quote(name)
            # JSON goes as text, since PostgreSQL would refuse a document that holds an escaped NUL.
            is_json = isinstance(kind, sa.JSON)
            fields.append(f"{quoted} {'TEXT' if is_json else kind.compile(dialect)}")
            values.append(f"CAST({quoted} AS JSON)" if is_json else quoted)
            if is_json:
                self._converters.append((name, lambda value: encode(value).decode()))
            elif isinstance(kind, sa.TypeDecorator) and (convert := kind.bind_processor(dialect)):
                self._converters.append((name, convert))
        columns = ", ".join(map(dialect.identifier_preparer.quote, names))
        self._statement = sa.text(
            f"INSERT INTO {table.name} ({columns}) SELECT {', '.join(values)}"
            f" FROM json_to_recordset(CAST(:rows AS JSON)) AS given({', '.join(fields)})"
            " RETURNING id"
        )

    def run(self, tx: Transaction, rows: Sequence[Row]) -> list[int]:
        converted = [dict(row) for row in rows]
        for name, convert in self._converters:
            for row in converted:
                if row[name] is not None:
                    row[name] = convert(row[name])
        added = tx.execute(self._statement, {"rows": encode(converted).decode()})
        return sorted(added.scalars().all())
