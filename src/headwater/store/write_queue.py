"""The queue in which SQLite's writers wait, so that the next one is woken as the last one leaves.

By itself SQLite has them sleep for up to 100 ms and try again, so the lock lies idle, and a busy
writer can keep another out for seconds. The queue guards nothing: SQLite's own lock still does.
"""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from pathlib import Path

_PATIENCE_SECONDS = 1.0


class WriteQueue:
    def __init__(self, store: Path) -> None:
        self._file = f"{store}.queue"
        self._given_up: threading.Thread | None = None

    @contextlib.contextmanager
    def at_front(self) -> Iterator[None]:
        """Whoever cannot join the queue, or finds that it does not move, goes ahead without."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                place = os.open(self._file, os.O_CREAT | os.O_RDONLY, 0o600)
                stack.callback(os.close, place)
                try:
                    fcntl.flock(place, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    self._wait(place)
            yield

    def _wait(self, place: int) -> None:
        """`flock` has no time-out, so a thread waits. Its lock lasts until both copies close."""
        if self._given_up is not None and self._given_up.is_alive():
            return
        copy = os.dup(place)
        waiter = threading.Thread(target=_lock_and_close, args=(copy,), daemon=True)
        try:
            waiter.start()
        except RuntimeError:  # Tasks may have used up the limit on processes and threads.
            os.close(copy)
            return
        waiter.join(_PATIENCE_SECONDS)
        if waiter.is_alive():
            self._given_up = waiter


def _lock_and_close(copy: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(copy, fcntl.LOCK_EX)
    os.close(copy)
