"""A server's sign of life, without which a scheduler takes no worker's silence for its loss."""

import contextlib
import threading
from collections.abc import Iterator

from headwater.operations.worker_calls import send_pulse
from headwater.store.database import Database

_BUSY_SECONDS = 0.8
"""Less than the time between two of the scheduler's rounds."""
_IDLE_SECONDS = 5.0


@contextlib.contextmanager
def pulsing(database: Database) -> Iterator[None]:
    ended = threading.Event()

    def pulse() -> None:
        is_needed = True
        while not ended.wait(_BUSY_SECONDS if is_needed else _IDLE_SECONDS):
            # The store may be away, or not yet made.
            with contextlib.suppress(Exception):
                is_needed = send_pulse(database)

    threading.Thread(target=pulse, name="pulse", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
