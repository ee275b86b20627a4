"""Every statement that a store's driver is given, and the tables that its plan reads in full."""

import re
import sqlite3

import psycopg
import sqlalchemy as sa

from headwater.store.schema import metadata

# For a plain INSERT, SQLite lists scans of child tables that it runs only to mend a broken key.
_PLANNED = re.compile(r"\s*(SELECT|UPDATE|DELETE|WITH|INSERT\b.*\bSELECT)\b", re.DOTALL)
_SQLITE_SCAN = re.compile(r"SCAN (\w+)|SEARCH (\w+) (?:USING AUTOMATIC|USING .*\(ANY\()")


class Recorder:
    def __init__(self, database):
        self.statements = {}
        self.steps = 0
        """Of SQLite's virtual machine, in tens."""
        self._database = database
        database.close()
        sa.event.listen(database.engine, "do_connect", self._before_connecting)

    def full_scans(self):
        """(table, statement) pairs, of what was recorded since the last call."""
        statements, self.statements = self.statements, {}
        scans = _sqlite_scans if self._database.sqlite_file else _postgres_scans
        with self._database.read() as tx:
            cursor = tx.connection.connection.cursor()
            found = [
                (t, sql) for sql, given in statements.items() for t in scans(cursor, sql, given)
            ]
        self.statements = {}
        return found

    def _before_connecting(self, dialect, record, arguments, options):
        recorder, is_sqlite = self, dialect.name == "sqlite"

        class Cursor(sqlite3.Cursor if is_sqlite else psycopg.Cursor):
            def execute(self, sql, given=(), **more):
                recorder._note(sql, given)
                return super().execute(sql, given, **more)

            def executemany(self, sql, rows, **more):
                recorder._note(sql, rows[0])
                return super().executemany(sql, rows, **more)

        class Connection(sqlite3.Connection):
            def cursor(self):
                self.set_progress_handler(recorder._count, 10)
                return super().cursor(Cursor)

        options.update({"factory": Connection} if is_sqlite else {"cursor_factory": Cursor})

    def _note(self, sql, given):
        if _PLANNED.match(sql) and ";" not in sql:
            self.statements.setdefault(sql, given)

    def _count(self):
        self.steps += 1


def _sqlite_scans(cursor, sql, given):
    for *_, step in cursor.execute(f"EXPLAIN QUERY PLAN {sql}", given).fetchall():
        if scan := _SQLITE_SCAN.match(step):
            yield re.sub(r"_\d+$", "", scan[1] or scan[2])


def _postgres_scans(cursor, sql, given):
    """Small tables are quicker read whole, so the planner is made to use an index if it can."""
    for method in ("seqscan", "hashjoin", "mergejoin"):
        cursor.execute(f"SET LOCAL enable_{method} = off")
    nodes = [cursor.execute(f"EXPLAIN (FORMAT JSON) {sql}", given).fetchone()[0][0]["Plan"]]
    while nodes:
        node = nodes.pop()
        nodes += node.get("Plans", ())
        if node["Node Type"] == "Seq Scan":
            yield node["Relation Name"]
        elif node.get("Index Name") in _INDEXES:
            table, first = _INDEXES[node["Index Name"]]
            if not re.search(rf'\("?{first}"? ', node.get("Index Cond", "")):
                yield table


_INDEXES = {
    name: (table.name, columns[0].name)
    for table in metadata.tables.values()
    for name, columns in [
        (f"{table.name}_pkey", table.primary_key.columns),
        *((index.name, index.columns) for index in table.indexes),
    ]
}
