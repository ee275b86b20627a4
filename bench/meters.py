"""Watching a store from outside: how long its write lock is held, and what is said to it."""

import contextlib
import os
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import psycopg

from headwater.store.database import _WRITE_LOCK

_HELD = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND granted"
_SAMPLE_SECONDS = 0.005
_WAL_WRITE_LOCK = 120
"""The byte of SQLite's shared-memory file that a writer locks."""


class LockMeter:
    """Looks at random moments, so that it cannot fall into step with the writers."""

    def __init__(self, is_held: Callable[[], bool]) -> None:
        self._is_held, self._looks, self._stop = is_held, Counter[bool](), threading.Event()
        self._thread = threading.Thread(target=self._look)
        self.held_seconds = 0.0

    def __enter__(self) -> "LockMeter":
        self._began = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        share = self._looks[True] / max(self._looks.total(), 1)
        self.held_seconds = share * (time.monotonic() - self._began)

    def _look(self) -> None:
        while not self._stop.wait(random.uniform(0, 2 * _SAMPLE_SECONDS)):
            self._looks[self._is_held()] += 1


@contextlib.contextmanager
def sqlite_lock(store: Path) -> Iterator[Callable[[], bool]]:
    def is_held() -> bool:
        try:
            os.lockf(shared.fileno(), os.F_TEST, 1)
        except (BlockingIOError, PermissionError):
            return True
        return False

    with open(f"{store}-shm", "rb", buffering=0) as shared:
        shared.seek(_WAL_WRITE_LOCK)
        yield is_held


def postgresql_lock(connection: psycopg.Connection) -> Callable[[], bool]:
    return lambda: bool(connection.execute(_HELD, [_WRITE_LOCK]).fetchone())


class Tap:
    """Passes connections on to a PostgreSQL on loopback, and counts its messages by kind."""

    def __init__(self, port: int) -> None:
        self._target, self._counts = ("127.0.0.1", port), list[Counter[bytes]]()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def statements(self) -> int:
        return sum(each[b"C"] for each in self._counts)

    @property
    def round_trips(self) -> int:
        """The times that the server said it was ready for more."""
        return sum(each[b"Z"] for each in self._counts)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(self._target)
                self._counts.append(counts := Counter())
                for way in ((client, server, None), (server, client, counts)):
                    threading.Thread(target=_pass_on, args=way, daemon=True).start()


def _pass_on(source: socket.socket, sink: socket.socket, counts: Counter[bytes] | None) -> None:
    """A message of the server is a letter, its length in four bytes, and the rest."""
    unread = b""
    with contextlib.suppress(OSError), source:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            if counts is not None:
                unread, at = unread + data, 0
                while (end := at + 1 + int.from_bytes(unread[at + 1 : at + 5])) <= len(unread):
                    if len(unread) < at + 5:
                        break
                    counts[unread[at : at + 1]] += 1
                    at = end
                unread = unread[at:]
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
