"""Live output that can neither stop nor stall the scheduler."""

import os
import queue
import select
import sys
import threading

_BACKLOG_LINES = 10_000
_LAST_LINES_SECONDS = 2.0


def occupy_closed_streams() -> None:
    """Otherwise a socket or file would get a closed stream's number, and then its output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
        name, mode = (("stdin", "r"), ("stdout", "w"), ("stderr", "w"))[descriptor]
        setattr(sys, name, os.fdopen(descriptor, mode))
    os.close(descriptor)


def wants_colour(descriptor: int) -> bool:
    return os.isatty(descriptor) and not os.environ.get("NO_COLOR")


def write_or_drop(descriptor: int, text: str) -> None:
    """If the reader has gone, or the disk is full, the work matters more than its commentary."""
    data = text.encode(errors="replace")
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError:
            return


class BackgroundWriter:
    """Writes from a thread of its own, and drops lines once a stalled reader is far behind."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="output", daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        if self._lines.qsize() < _BACKLOG_LINES:
            self._lines.put(text)

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_LAST_LINES_SECONDS)

    def _drain(self) -> None:
        """All that waits goes in one write, as a busy scheduler gives this thread few turns."""
        while True:
            lines = [self._lines.get(), *(self._lines.get() for _ in range(self._lines.qsize()))]
            write_or_drop(self._descriptor, "".join(filter(None, lines)))
            if None in lines:
                return
