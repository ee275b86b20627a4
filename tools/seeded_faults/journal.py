"""A real store in memory, and the rows that each commit changed in it.

Temporary triggers copy the rows. So the ledger sees what SQLite committed, through none of
Headwater's own reading code, at a cost that does not grow with the tables.
"""

import functools
import os
import sqlite3
from collections import namedtuple
from pathlib import Path

from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import create_scratch

_WATCHED = {
    "dag_version": "id edition=json_extract(NEW.definition,'$.description')",
    "dag": "dag_id version_id is_paused status",
    "asset": "id uri",
    "dag_run": "id dag_id run_id run_type state version_id run_after order_date backfill_id quiet",
    "task_instance": "id dag_run_id task_id map_index state try_number attempt reason",
    "xcom": "task_instance_id key value",
    "asset_event": "id asset_id label=json_extract(NEW.extra,'$.label') extra source_aliases"
    " partition_key data_date version source_dag_run_id source_task_id source_map_index"
    " timestamp",
    "delivery": "id event_id dag_id state key dag_run_id reason created_at",
    "slot_pool": "pool slots include_deferred",
    "backfill": "id max_active_runs",
    "lease": "holder='-'",
}
_KEPT_FOR_GOOD = ("dag_run", "task_instance", "asset_event", "delivery")
_WIDTH = max(len(columns.split()) for columns in _WATCHED.values())
_ROWS = {
    table: namedtuple(table, [column.partition("=")[0] for column in columns.split()])
    for table, columns in _WATCHED.items()
}


class Journal:
    def __init__(self):
        cipher = Cipher("a key", Path(os.devnull))
        self.database = Database("sqlite:///seeded-faults.db", cipher, "memory")
        create_scratch(self.database)
        with self.database.read() as tx:
            self._sqlite = tx.connection.connection.dbapi_connection
        self._template = sqlite3.connect(":memory:")
        self._sqlite.backup(self._template)
        self._sqlite.executescript(";".join(_triggers()))
        self._seen = 0

    def reset(self):
        self._sqlite.rollback()
        self._template.backup(self._sqlite)
        self._sqlite.execute("DELETE FROM journal")
        self._seen = 0

    def committed(self):
        """Each (table, row) that was written since the last call, in order."""
        found = self.rows("SELECT * FROM journal WHERE rowid > ?", self._seen)
        self._seen += len(found)
        return [(row[0], _ROWS[row[0]](*row[1 : len(_ROWS[row[0]]._fields) + 1])) for row in found]

    def rows(self, query, *parameters):
        return self._sqlite.execute(query, parameters).fetchall()


@functools.cache
def shared_journal():
    """One for the process, so that statements are compiled once for all its seeds."""
    return Journal()


def _triggers():
    yield "PRAGMA temp_store = MEMORY"
    yield f"CREATE TEMP TABLE journal (kind, {', '.join(f'c{i}' for i in range(_WIDTH))})"
    for table, columns in _WATCHED.items():
        values = [each.partition("=")[2] or f'NEW."{each}"' for each in columns.split()]
        listed = ", ".join([f"'{table}'", *values, *["NULL"] * (_WIDTH - len(values))])
        for verb in ("INSERT", "UPDATE"):
            yield (
                f"CREATE TEMP TRIGGER {table}_{verb} AFTER {verb} ON {table} "
                f"BEGIN INSERT INTO journal VALUES ({listed}); END"
            )
    for table in _KEPT_FOR_GOOD:
        yield (
            f"CREATE TEMP TRIGGER {table}_DELETE BEFORE DELETE ON {table} "
            f"BEGIN SELECT RAISE(ABORT, 'a row of {table} was deleted'); END"
        )
