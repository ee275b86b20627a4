"""Opening the store that the settings name."""

from pathlib import Path

from headwater.model.errors import HeadwaterError, NotFoundError
from headwater.model.settings import Settings
from headwater.store.cipher import Cipher
from headwater.store.database import Database, Keeping
from headwater.store.migrations import create_scratch, migrate


def open_store(settings: Settings, create: bool = False, keeping: Keeping = "synced") -> Database:
    """At the current format. Raises `NotFoundError` if there is none, unless `create`."""
    cipher = Cipher(settings.secret_key, Path(settings.home, "secret.key"))
    database = Database(settings.db_url, cipher, keeping)
    if database.sqlite_file and not database.sqlite_file.exists():
        if not create:
            raise NotFoundError(
                f"There is no store at {database.sqlite_file}. Start one with `headwater up "
                "DAGS`, or set HEADWATER_HOME to the home of the one that you mean."
            )
        make_folder(database.sqlite_file.parent)
    (create_scratch if keeping == "memory" else migrate)(database)
    return database


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise HeadwaterError(f"The folder {folder} cannot be made: {error.strerror}.") from None
