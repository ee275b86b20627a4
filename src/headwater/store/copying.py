"""Copying every row of one store into an empty one, of either kind of database."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.model.errors import HeadwaterError
from headwater.store.columns import Encoded
from headwater.store.database import Transaction
from headwater.store.retention import Retention, tables_with
from headwater.store.schema import metadata, process
from headwater.store.sequences import counted_tables, last_given, set_last_given
from headwater.store.sizes import count_rows

_ROWS_AT_ONCE = 2000
_LARGE_ROWS_AT_ONCE = 20
_WITH_LARGE_ROWS = ("xcom", "log_piece", "dag_version", "dag_source")

OnTable = Callable[[str, int, int], None]
"""Told each table's name as it is begun, how many are done, and how many there are."""

_Rows = Sequence[Sequence[Any]]


class TableCopy(NamedTuple):
    table: str
    rows: int
    escaped: int
    """Values with a NUL, which PostgreSQL refuses. It is written `\\0`, as `Prose` writes it."""


def filled_tables(tx: Transaction) -> list[str]:
    return [
        t.name
        for t in metadata.sorted_tables
        if tx.execute(sa.select(t.select().exists())).scalar()
    ]


def copy_tables(
    source: Transaction,
    target: Transaction,
    on_table: OnTable = lambda name, done, total: None,
) -> list[TableCopy]:
    """Ids are kept, and go on from where the source's had got to.

    No scheduler has seen the copy. Orphans stay on record, for the first one to end.
    """
    if source.connection.dialect.name == "postgresql":
        # It idles for as long as the target takes to check a large table's references.
        source.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    absent = set(tables_with(Retention.LIVING)) - {process}
    tables = [table for table in metadata.sorted_tables if table not in absent]
    copies = []
    for done, table in enumerate(tables):
        on_table(table.name, done, len(tables))
        copies.append(_copy_table(source, target, table))
    counted = counted_tables(source)
    for table in counted_tables(target):
        highest = target.execute(sa.select(sa.func.max(table.c.id))).scalar() or 0
        given = last_given(source, table) if table in counted else 0
        set_last_given(target, table, max(highest, given))
    if target.connection.dialect.name == "postgresql":
        target.execute(sa.text(f"ANALYZE {', '.join(_quoted(target, t.name) for t in tables)}"))
    return copies


def stored_columns(table: sa.Table) -> list[sa.ColumnClause[Any]]:
    """With JSON as the text that it is stored as, so that not a byte of it changes."""
    return [
        sa.column(each.name, sa.Text if isinstance(each.type, Encoded | sa.JSON) else each.type)
        for each in table.columns
        if each.computed is None
    ]


def _copy_table(source: Transaction, target: Transaction, table: sa.Table) -> TableCopy:
    columns = stored_columns(table)
    batches = _read(source, table, columns)
    try:
        if target.connection.dialect.name == "postgresql":
            escaped = _write_to_postgres(target, table, columns, batches)
        else:
            escaped = _write_to_sqlite(target, table, columns, batches)
    except (sa.exc.IntegrityError, target.connection.dialect.loaded_dbapi.Error, ValueError) as e:
        cause = " ".join(str(getattr(e, "orig", e)).split("\nCONTEXT")[0].split())
        raise HeadwaterError(
            f"The table {table.name} could not be copied, so nothing was: {cause:.500} "
            "`headwater db verify` names any rows that are damaged."
        ) from e
    had, has = count_rows(source, table), count_rows(target, table)
    if had != has:
        raise HeadwaterError(
            f"The table {table.name} has {had:,} rows, and its copy {has:,}. Nothing was copied."
        )
    return TableCopy(str(table.name), has, escaped)


def _read(
    tx: Transaction, table: sa.Table, columns: Sequence[sa.ColumnClause[Any]]
) -> Iterator[_Rows]:
    stored = [table.c[column.name] for column in columns]
    query = sa.select(
        *(sa.cast(c, sa.Text) if isinstance(c.type, Encoded | sa.JSON) else c for c in stored)
    )
    size = _LARGE_ROWS_AT_ONCE if table.name in _WITH_LARGE_ROWS else _ROWS_AT_ONCE
    with tx.execute(query.execution_options(yield_per=size)) as result:
        yield from result.partitions()


def _write_to_sqlite(
    tx: Transaction,
    table: sa.Table,
    columns: Sequence[sa.ColumnClause[Any]],
    batches: Iterable[_Rows],
) -> int:
    insert = sa.table(table.name, *columns).insert()
    names = [column.name for column in columns]
    for rows in batches:
        tx.execute(insert, [dict(zip(names, row, strict=True)) for row in rows])
    return 0


def _write_to_postgres(
    tx: Transaction,
    table: sa.Table,
    columns: Sequence[sa.ColumnClause[Any]],
    batches: Iterable[_Rows],
) -> int:
    names = ", ".join(_quoted(tx, column.name) for column in columns)
    cursor: Any = tx.connection.connection.cursor()
    escaped = 0
    with cursor.copy(f"COPY {_quoted(tx, table.name)} ({names}) FROM STDIN") as copy:
        for rows in batches:
            for row in rows:
                if found := sum(type(value) is str and "\0" in value for value in row):
                    escaped += found
                    copy.write_row([v.replace("\0", "\\0") if type(v) is str else v for v in row])
                else:
                    copy.write_row(row)
    return escaped


def _quoted(tx: Transaction, name: str) -> str:
    return tx.connection.dialect.identifier_preparer.quote(name)
