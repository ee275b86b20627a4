"""Stopping a task's code from outside: at its time limit, or when its process is told to end."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from datetime import timedelta

from headwater.runner.isolation import raw_signal
from headwater.sdk.exceptions import AirflowTaskTerminated, AirflowTaskTimeout

_SIGNALS = (signal.SIGTERM, signal.SIGALRM)


class _Handler:
    def __init__(self, interrupt: Callable[[], None] | None = None) -> None:
        self._interrupt = interrupt

    def __call__(self, *_: object) -> None:
        if self._interrupt:
            self._interrupt()


_CARRY_ON = _Handler()


def spare_forked_workers() -> None:
    """A worker that the task forks must simply die of these signals, even of a very early one."""

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def reset() -> None:
        for number in _SIGNALS:
            if isinstance(signal.getsignal(number), _Handler):
                signal.signal(number, signal.SIG_DFL)
        unblock()

    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS),
        after_in_parent=unblock,
        after_in_child=reset,
    )


@contextlib.contextmanager
def _raising_on(number: signal.Signals, interrupt: Callable[[], None]) -> Iterator[None]:
    raw_signal.signal(number, _Handler(interrupt))
    try:
        yield
    finally:
        # Not the default, which would end the process before it has reported.
        raw_signal.signal(number, _CARRY_ON)


def terminable(on_kill: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    def interrupt() -> None:
        signal.signal(signal.SIGTERM, _CARRY_ON)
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
