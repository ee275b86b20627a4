"""A store as text: each table's name and columns on a line, then a line of JSON for each row.

Neither direction uses the current schema, so a dump outlives it.
"""

import json
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from headwater.store import migrations

KEPT = Path(__file__).parents[2] / "tests" / "store" / "kept"
KEY = "the key of the kept stores"


def kept_file(revision):
    return KEPT / f"{revision}.jsonl"


def dump(tx):
    """Of a SQLite store."""
    found = sa.MetaData()
    found.reflect(tx.connection)
    lines = []
    for table in found.sorted_tables:
        if table.name != "alembic_version":
            columns = [column for column in table.columns if column.computed is None]
            lines.append({"table": table.name, "columns": [column.name for column in columns]})
            raw = [sa.type_coerce(column, sa.types.NULLTYPE) for column in columns]
            for row in tx.execute(sa.select(*raw).order_by(*table.primary_key)):
                lines.append([_written(*each) for each in zip(columns, row, strict=True)])
    return "".join(json.dumps(line) + "\n" for line in lines)


def _written(column, value):
    if isinstance(value, bytes):
        return {"bytes": value.decode("latin-1")}
    return bool(value) if value is not None and isinstance(column.type, sa.Boolean) else value


def read(revision):
    """By table, its columns and its rows."""
    tables = {}
    for line in map(json.loads, kept_file(revision).read_text().splitlines()):
        if isinstance(line, dict):
            tables[line["table"]] = line["columns"], (rows := [])
        else:
            rows.append([v["bytes"].encode("latin-1") if type(v) is dict else v for v in line])
    return tables


def load(revision, database):
    """Make the empty database a store of that format, with the kept rows."""
    if database.sqlite_file:
        migrations.use_wal(database)
    with database.write() as tx:
        config = Config(attributes={"connection": tx.connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, revision)
        for table, (columns, rows) in read(revision).items():
            names = ", ".join(f'"{name}"' for name in columns)
            marks = ", ".join(["?" if database.sqlite_file else "%s"] * len(columns))
            insert = f'INSERT INTO "{table}" ({names}) VALUES ({marks})'
            tx.connection.exec_driver_sql(insert, list(map(tuple, rows)))
            if not database.sqlite_file and "id" in columns and type(rows[0][0]) is int:
                sequence = f"pg_get_serial_sequence('{table}', 'id')"
                tx.execute(sa.text(f'SELECT setval({sequence}, max(id)) FROM "{table}"'))
