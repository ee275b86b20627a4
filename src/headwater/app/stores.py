"""Opening the store that the settings name."""

import time
from collections.abc import Callable
from pathlib import Path

from headwater.model.errors import HeadwaterError, NotFoundError, UnavailableError
from headwater.model.settings import Settings
from headwater.store.database import Database, Keeping
from headwater.store.migrations import create_scratch, migrate
from headwater.store.shared_key import SharedCipher

_RETRY_SECONDS = 0.5


def open_store(settings: Settings, create: bool = False, keeping: Keeping = "synced") -> Database:
    """At the current format. Raises `NotFoundError` if there is none, unless `create`."""
    database = store_of(settings, create, keeping)
    (create_scratch if keeping == "memory" else migrate)(database)
    return database


def await_store(
    database: Database,
    then: Callable[[], None],
    say: Callable[[str], None],
    gives_up: Callable[[], bool],
) -> bool:
    """Migrate it and call `then`, however long it is away. False if it is given up."""
    cause = None
    while not gives_up():
        try:
            migrate(database)
            then()
            return True
        except UnavailableError as error:
            if cause != (cause := str(error)):
                say(f"{error} Headwater waits for it.")
            time.sleep(_RETRY_SECONDS)
    return False


def store_of(settings: Settings, create: bool = False, keeping: Keeping = "synced") -> Database:
    """Not connected to yet."""
    cipher = SharedCipher(settings.secret_key, Path(settings.home, "secret.key"))
    database = cipher.database = Database(settings.db_url, cipher, keeping)
    if database.sqlite_file and not database.sqlite_file.exists():
        if not create:
            raise NotFoundError(
                f"There is no store at {database.sqlite_file}. Start one with `headwater up "
                "DAGS`, or set HEADWATER_HOME to the home of the one that you mean."
            )
        make_folder(database.sqlite_file.parent)
    return database


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise HeadwaterError(f"The folder {folder} cannot be made: {error.strerror}.") from None
