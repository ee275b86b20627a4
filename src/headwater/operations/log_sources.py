"""Finding a log's bytes: in the store if they were sent there, else in the file under the home."""

import os

from headwater.model.logs import log_name
from headwater.store import logs
from headwater.store.database import Database
from headwater.store.logs import Stretch


class Log:
    """It may not exist yet, and may grow."""

    def __init__(self, database: Database, path: str) -> None:
        self._database, self._name = database, log_name(path)
        self.path = path

    def size(self) -> int:
        if (stored := self._stored_size()) is not None:
            return stored
        try:
            return os.stat(self.path).st_size
        except OSError:
            return 0

    def exists(self) -> bool:
        return os.path.exists(self.path) or self._stored_size() is not None

    def may_lag(self) -> bool:
        """Whether its last lines may still be on their way when their writer has ended."""
        if self._stored_size() is not None:
            return True
        return self._database.sqlite_file is None and not os.path.exists(self.path)

    def read(self, offset: int, max_bytes: int) -> Stretch:
        with self._database.read() as tx:
            if logs.stored_size(tx, self._name) is not None:
                return logs.read_log(tx, self._name, offset, max_bytes)
        try:
            with open(self.path, "rb") as file:
                file.seek(offset)
                return Stretch(0, file.read(max_bytes))
        except OSError:
            return Stretch(0, b"")

    def _stored_size(self) -> int | None:
        with self._database.read() as tx:
            return logs.stored_size(tx, self._name)


def gap_notice(left_out: int) -> str:
    if not left_out:
        return ""
    return (
        f"\n[{left_out:,} bytes are left out: the store keeps the start and the end of a long "
        "log.]\n"
    )
