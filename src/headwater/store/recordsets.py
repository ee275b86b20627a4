"""Giving one statement many rows, as a JSON document that it reads like a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.model.base import encode

_DOCUMENT = sa.bindparam("document", type_=sa.Text)


class Recordset:
    """`fields` go into the statement, and `document` gives its parameter of that name."""

    def __init__(self, columns: Sequence[sa.ColumnClause[Any]], dialect: sa.Dialect) -> None:
        self._converters = {column.name: _converter(column.type, dialect) for column in columns}
        self.fields = (_sqlite_fields if dialect.name == "sqlite" else _postgres_fields)(columns)

    def document(self, rows: Sequence[Mapping[str, Any]]) -> str:
        document: list[dict[str, Any]] = [{} for _ in rows]
        for name, convert in self._converters.items():
            for row, fields in zip(rows, document, strict=True):
                if (value := row[name]) is not None:
                    fields[name] = value if convert is None else convert(value)
        return encode(document).decode()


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
