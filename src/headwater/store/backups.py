"""A backup is a SQLite file, whatever database the store is in."""

from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from headwater.store.copying import copy_tables
from headwater.store.database import Database, Transaction
from headwater.store.migrations import migrate, use_wal
from headwater.store.retention import Retention, tables_with


def write_backup(database: Database, file: Path) -> None:
    """Of one snapshot, holding up no writer. It leaves other files beside `file`."""
    with closing(Database(f"sqlite:///{quote(str(file))}", database.cipher, "unsynced")) as backup:
        if database.sqlite_file:
            with database.outages(), database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
            use_wal(backup)
        else:
            migrate(backup)
            with backup.write() as target, database.read() as source:
                copy_tables(source, target)
        with backup.write() as tx:
            forget_the_living(tx)
        # Closing does this too, but says nothing if the disk is full.
        with backup.outages(), backup.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def forget_the_living(tx: Transaction) -> None:
    """A restored store must neither wait for the original's scheduler, nor end its processes."""
    for table in tables_with(Retention.LIVING):
        tx.execute(table.delete())
