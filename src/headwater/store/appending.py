"""Adding many rows to a table at once, and learning their ids."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.store.database import Transaction
from headwater.store.prepared import Prepared, Rows
from headwater.store.recordsets import Recordset

_LAST_ID = Prepared(sa.select(sa.func.last_insert_rowid()))

Row = Mapping[str, Any]


class Appender:
    """All rows of one call name the same columns. Ids are for a table whose `id` counts up."""

    def __init__(self, table: sa.Table) -> None:
        self._table = table
        self._plain = Prepared(table.insert())
        self._returning = Prepared(table.insert().returning(*table.primary_key))
        self._documents: dict[tuple[object, ...], _FromDocument] = {}

    def add(self, tx: Transaction, rows: Sequence[Row]) -> None:
        if len(rows) > 1:
            self._as_document(tx, rows, returning=False)
        elif rows:
            tx.execute(self._plain, rows[0])

    def add_for_ids(self, tx: Transaction, rows: Sequence[Row]) -> Sequence[int]:
        """The ids rise in the order of the rows."""
        if not rows:
            return []
        if tx.connection.dialect.name == "postgresql":
            if len(rows) == 1:
                return [tx.execute(self._returning, rows[0]).scalar()]
            return sorted(row[0] for row in self._as_document(tx, rows, returning=True))
        # With RETURNING, SQLite would copy each page that it changes, to undo the one statement.
        self.add(tx, rows)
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
        insert = self._documents[key]
        document = insert.given.document(rows)
        if dialect.name == "sqlite" and "\\u0000" in document:
            # Its JSON functions would cut a text short at the NUL.
            return tx.execute(self._plain, list(rows))
        return tx.execute(insert.statement, {**shared, "document": document})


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
        self.given = Recordset([table.c[name] for name in varying], dialect)
        values = sa.select(
            *self.given.fields,
            *(sa.bindparam(name, type_=table.c[name].type) for name in shared),
        )
        insert = table.insert().from_select([*varying, *shared], values)
        self.statement = Prepared(insert.returning(table.c.id) if returning else insert)
