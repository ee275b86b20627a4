"""Ctrl-C and SIGTERM: the first drains, the second stops at once."""

import contextlib
import os
import signal
from collections.abc import Iterator

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequests:
    """Counts them. The loop looks between turns, so no transaction is ever interrupted."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._count = 0

    def count(self) -> int:
        with contextlib.suppress(BlockingIOError):
            self._count += sum(number in _STOP_SIGNALS for number in os.read(self.descriptor, 4096))
        return self._count


@contextlib.contextmanager
def stop_requests() -> Iterator[StopRequests]:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    previous = {number: signal.signal(number, lambda *_: None) for number in _STOP_SIGNALS}
    signal.set_wakeup_fd(writer)
    try:
        yield StopRequests(reader)
    finally:
        signal.set_wakeup_fd(-1)
        for number, handler in previous.items():
            signal.signal(number, handler)
        os.close(reader)
        os.close(writer)
