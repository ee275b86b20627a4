"""Stopping a task's code from outside: at its time limit, or when its process is told to end."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from datetime import timedelta

from headwater.sdk.exceptions import AirflowTaskTerminated, AirflowTaskTimeout


@contextlib.contextmanager
def _raising_on(number: signal.Signals, interrupt: Callable[[], None]) -> Iterator[None]:
    owner = os.getpid()

    def handle(*_: object) -> None:
        if os.getpid() == owner:
            interrupt()
        # A worker that the task forked has inherited this handler, and must simply die.
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)

    signal.signal(number, handle)
    try:
        yield
    finally:
        # Not the default, which would end the process before it has reported.
        signal.signal(number, _carry_on)


def _carry_on(*_: object) -> None:
    return


def terminable(on_kill: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    def interrupt() -> None:
        signal.signal(signal.SIGTERM, _carry_on)
        on_kill()
        raise AirflowTaskTerminated("The task's process was told to stop (SIGTERM).")

    return _raising_on(signal.SIGTERM, interrupt)


@contextlib.contextmanager
def time_limit(limit: timedelta | None, used: timedelta) -> Iterator[None]:
    if limit is None:
        yield
        return

    def interrupt() -> None:
        raise AirflowTaskTimeout(f"The task ran past its execution_timeout of {limit}.")

    if limit <= used:
        interrupt()
    with _raising_on(signal.SIGALRM, interrupt):
        signal.setitimer(signal.ITIMER_REAL, (limit - used).total_seconds())
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
