"""The counters that ids come from. They outlive deleted rows, so that no id is given twice."""

import sqlalchemy as sa

from headwater.store.database import Transaction
from headwater.store.schema import metadata

_SQLITE = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))


def counted_tables(tx: Transaction) -> list[sa.Table]:
    """SQLite has counters only for the tables that ask for one."""
    tables = [table for table in metadata.sorted_tables if table.autoincrement_column is not None]
    tables = [table for table in tables if "id" in table.c]
    if tx.connection.dialect.name == "sqlite":
        return [table for table in tables if table.dialect_options["sqlite"]["autoincrement"]]
    return tables


def last_given(tx: Transaction, table: sa.Table) -> int:
    if tx.connection.dialect.name == "sqlite":
        query = sa.select(_SQLITE.c.seq).where(_SQLITE.c.name == table.name)
    else:
        query = sa.select(sa.func.pg_sequence_last_value(sa.text(f"{_sequence(table)}::regclass")))
    return int(tx.execute(query).scalar() or 0)


def set_last_given(tx: Transaction, table: sa.Table, last: int) -> None:
    if tx.connection.dialect.name == "sqlite":
        tx.execute(_SQLITE.delete().where(_SQLITE.c.name == table.name))
        tx.execute(_SQLITE.insert().values(name=table.name, seq=last))
    elif last:
        tx.execute(sa.select(sa.func.setval(sa.text(_sequence(table)), last)))


def _sequence(table: sa.Table) -> str:
    return f"pg_get_serial_sequence('{table.name}', 'id')"
