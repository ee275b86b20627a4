"""A time limit on a block of a task's code."""

import contextlib
import signal
import time
from collections.abc import Iterator

from headwater.sdk.exceptions import AirflowTaskTimeout


@contextlib.contextmanager
def timeout(seconds: float = 1, error_message: str = "Timeout") -> Iterator[None]:
    """Raise AirflowTaskTimeout in the block after `seconds`. For the main thread only.

    A limit that was set earlier, such as the task's `execution_timeout`, still holds.
    """
    outer_seconds = signal.getitimer(signal.ITIMER_REAL)[0]
    if 0 < outer_seconds <= seconds:
        yield
        return

    def expire(*_: object) -> None:
        raise AirflowTaskTimeout(error_message)

    began = time.monotonic()
    outer_handler = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_seconds:
            left_seconds = outer_seconds - (time.monotonic() - began)
            signal.setitimer(signal.ITIMER_REAL, max(left_seconds, 0.001))
