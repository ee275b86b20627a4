"""Backing up the store, restoring it, and copying it into another database."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from headwater.app.stores import open_store
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError, NotFoundError
from headwater.model.settings import Settings
from headwater.project.database_urls import normalise_database_url
from headwater.store import leases
from headwater.store.backups import forget_the_living, write_backup
from headwater.store.checks.soundness import check_secrets
from headwater.store.cipher import Cipher
from headwater.store.copying import OnTable, TableCopy, copy_tables, filled_tables
from headwater.store.database import Database, Transaction
from headwater.store.migrations import has_format, migrate
from headwater.system.durable_files import publish

Note = Callable[[Transaction], None]
"""Writes the audit entry."""


class Moved(NamedTuple):
    label: str
    tables: list[TableCopy]
    key_problem: str | None
    """Why some secret cannot be read with the key at hand."""


def _moved(store: Database, tables: list[TableCopy]) -> Moved:
    with store.read() as tx:
        unreadable = list(check_secrets(tx))
    return Moved(store.label, tables, unreadable[0].message if unreadable else None)


def back_up(database: Database, place: Path, overwrite: bool, now: datetime) -> Path:
    """`place` is a file, or a folder to make a dated one in. Gives the file."""
    file = place / f"headwater-{now:%Y%m%dT%H%M%SZ}.db" if os.path.isdir(place) else place
    try:
        _check_place(database, file, overwrite)
        with tempfile.TemporaryDirectory(prefix=".headwater-backup-", dir=file.parent) as folder:
            write_backup(database, draft := Path(folder, "draft.db"))
            publish(draft, file, replace=overwrite)
    except FileExistsError:
        raise ConflictError(f"{file} exists. Choose another name, or give --overwrite.") from None
    except OSError as error:
        raise HeadwaterError(f"The backup {file} cannot be written: {error.strerror}.") from None
    return file


def _check_place(database: Database, file: Path, overwrite: bool) -> None:
    own = [database.cipher.key_file] if database.cipher.key_file else []
    if database.sqlite_file:
        own += [Path(f"{database.sqlite_file}{ending}") for ending in ("", "-wal", "-shm")]
    if file.resolve() in [each.resolve() for each in own]:
        raise InvalidError(f"{file} is part of the store itself. Choose another name.")
    if os.path.lexists(file) and not overwrite:
        raise FileExistsError
    if os.path.lexists(file) and not file.is_file():
        raise InvalidError(f"{file} is not a plain file. Choose another name.")
    if _has_wal(file):
        raise ConflictError(
            f"{file} is in use as a store, as {file}-wal shows. Choose another name."
        )


def _has_wal(file: Path) -> bool:
    return os.path.exists(wal := f"{file}-wal") and os.path.getsize(wal) > 0


def restore(settings: Settings, file: Path, note: Note, on_table: OnTable) -> Moved:
    """Into the store that the settings name, which must be empty."""
    fix = "Move it aside, or choose another with --home or --db."
    with (
        _opened_backup(settings, file) as backup,
        closing(open_store(settings, create=True)) as store,
    ):
        with backup.read() as source, store.write() as target:
            _require_empty(target, store.label, fix)
            copies = copy_tables(source, target, on_table)
            forget_the_living(target)
            note(target)
        return _moved(store, copies)


@contextmanager
def _opened_backup(settings: Settings, file: Path) -> Iterator[Database]:
    """A copy of it, since one of an older format is upgraded."""
    if not os.path.isfile(file):
        raise NotFoundError(f"There is no backup at {file}.")
    if _has_wal(file):
        raise ConflictError(
            f"{file} is in use as a store, as {file}-wal shows. Make a backup of it first."
        )
    with tempfile.TemporaryDirectory(prefix="headwater-restore-") as folder:
        try:
            copy = shutil.copyfile(file, Path(folder, "backup.db"))
        except OSError as error:
            raise HeadwaterError(
                f"{file} cannot be copied to {folder}: {error.strerror}."
            ) from None
        cipher = Cipher(settings.secret_key, Path(settings.home, "secret.key"))
        with closing(Database(f"sqlite:///{quote(str(copy))}", cipher, "unsynced")) as backup:
            backup.label = str(file)
            if not has_format(backup):
                raise InvalidError(f"{file} is not a backup of Headwater: it holds no store.")
            migrate(backup)
            yield backup


def copy_store(
    settings: Settings, store: Database, url: str, now: datetime, note: Note, on_table: OnTable
) -> Moved:
    """The source's write lock is held, so nothing that it acknowledges meanwhile is left behind."""
    try:
        url = normalise_database_url(url, Path.cwd())
    except InvalidError as error:
        raise InvalidError(f"The database to copy to: {error}") from None
    with store.read() as tx:
        _require_stopped(tx, now)
    with closing(open_store(replace(settings, db_url=url), create=True)) as other:
        fix = "Give the URL of an empty database."
        # Before any lock is taken, as the two URLs may be of one database.
        with other.read() as tx:
            _require_empty(tx, other.label, fix)
        with store.read() as tx:
            if not filled_tables(tx):
                raise InvalidError(f"The store {store.label} is empty: there is nothing to copy.")
        with store.write() as source, other.write() as target:
            _require_stopped(source, now)
            _require_empty(target, other.label, fix)
            copies = copy_tables(source, target, on_table)
            note(target)
        return _moved(other, copies)


def _require_stopped(tx: Transaction, now: datetime) -> None:
    lease = leases.current_lease(tx)
    if live := [each for each in (lease.everyone(now) if lease else ()) if each.is_live]:
        raise ConflictError(
            f"A scheduler is running on this store (process {live[0].pid} on {live[0].hostname}), "
            "and what it does next would be missing from the copy. Stop it and every server "
            "first. One that was killed counts as running for some seconds more."
        )


def _require_empty(tx: Transaction, label: str, fix: str) -> None:
    if filled := filled_tables(tx):
        raise ConflictError(
            f"The store {label} is not empty: it has rows in {', '.join(filled[:3])}"
            f"{' and more' * bool(filled[3:])}. It was left untouched. {fix}"
        )
