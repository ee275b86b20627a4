"""The scheduler's seat: a lock that dies with its holder, and the bell that wakes it."""

import contextlib
import fcntl
import os
import secrets
import socket
import sys
import tempfile
import time
from typing import Any, Protocol, cast

from headwater.model.errors import ConflictError, UnavailableError
from headwater.store import backends, bells, leases
from headwater.store.database import Database

_SEAT_LOCK = 0x48575F53
_HAND_OVER_SECONDS = 1.0


class Seat(Protocol):
    address: str

    def fileno(self) -> int:
        """Readable when the bell has rung."""

    def was_rung(self) -> bool:
        """Whether the bell has rung since the last call."""

    def close(self) -> None: ...


def take_seat(database: Database) -> Seat:
    """Raises `ConflictError` if another scheduler has it."""
    return _FileSeat(database) if database.sqlite_file else _PostgresSeat(database)


def free_lost_seat(database: Database) -> None:
    """After a break in the network, the server may still keep it for the lost connection."""
    if not database.sqlite_file:
        with database.read() as tx:
            backends.end_own_holder(tx.connection, _SEAT_LOCK)


def refusal(database: Database) -> ConflictError:
    with database.read() as tx:
        holder = leases.current_lease(tx)
    who = f" (process {holder.pid} on {holder.hostname})" if holder else ""
    standby = "" if database.sqlite_file else " `headwater scheduler DAGS` would stand by for it."
    return ConflictError(
        f"Another Headwater is already running on the store {database.label}{who}. "
        f"Stop it first, or give this one another HEADWATER_HOME or HEADWATER_DB.{standby}"
    )


class _FileSeat:
    def __init__(self, database: Database) -> None:
        path = f"{os.path.realpath(database.label)}.lock"
        self._lock = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise refusal(database) from None
        # Not in the home, whose path may be longer than a socket's name can be.
        name = f"headwater-{secrets.token_hex(8)}"
        in_folder = os.path.join(tempfile.gettempdir(), name)
        self.address = f"@{name}" if sys.platform == "linux" else in_folder
        self._bell = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._bell.bind(bells.socket_address(self.address))
        self._bell.setblocking(False)

    def fileno(self) -> int:
        return self._bell.fileno()

    def was_rung(self) -> bool:
        rung = False
        with contextlib.suppress(BlockingIOError):
            while True:
                self._bell.recv(16)
                rung = True
        return rung

    def close(self) -> None:
        self._bell.close()
        if not self.address.startswith("@"):
            os.unlink(self.address)
        os.close(self._lock)


class _PostgresSeat:
    address = ""

    def __init__(self, database: Database) -> None:
        self._label = database.label
        with database.read():
            pass  # It clears the pool of connections that died unseen.
        with database.outages():
            self._connection = database.engine.connect()
            self._connection.detach()
            if not self._lock():
                self._connection.close()
                raise refusal(database)
            self._connection.exec_driver_sql(f"LISTEN {bells.CHANNEL}")
            self._connection.commit()
        self._driver = cast(Any, self._connection.connection.dbapi_connection)
        self._descriptor: int = self._driver.fileno()

    def _lock(self) -> bool:
        """The server frees it a moment after its holder has gone, not as it goes."""
        deadline = time.monotonic() + _HAND_OVER_SECONDS
        query = f"SELECT pg_try_advisory_lock({_SEAT_LOCK})"
        while not self._connection.exec_driver_sql(query).scalar():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def fileno(self) -> int:
        return self._descriptor

    def was_rung(self) -> bool:
        try:
            return bool(list(self._driver.notifies(timeout=0)))
        except self._driver.Error as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(f"The store {self._label} is not usable: {cause}") from error

    def close(self) -> None:
        self._connection.invalidate()
        self._driver.close()
