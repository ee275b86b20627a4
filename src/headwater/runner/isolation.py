"""Giving a process a clean start, whatever its ancestors did."""

import logging
import os
import signal
import sys
from typing import Any

_PYTHON_HANDLERS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGPIPE: signal.SIG_IGN,
    signal.SIGXFSZ: signal.SIG_IGN,
}
_CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
# What `signal` and `os.environ` wrap. Converting each entry takes longer than a short task does.
raw_signal: Any = sys.modules["_signal"]
_RAW_ENVIRONMENT: dict[bytes, bytes] = vars(os.environ)["_data"]


def reset_signals() -> None:
    """Handlers, timers and the signal mask become those of a new interpreter."""
    _stop_signals()
    for number in _CATCHABLE:
        handler = raw_signal.getsignal(number)
        wanted = _PYTHON_HANDLERS.get(number, signal.SIG_DFL)
        # None is a handler that a native library installed, and depends on.
        if handler is not None and handler != wanted:
            signal.signal(number, wanted)


def _stop_signals() -> None:
    for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF):
        signal.setitimer(timer, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


class ProcessState:
    """What a task commonly changes in its process, as it is now."""

    def __init__(self) -> None:
        root = logging.getLogger()
        self._environment = dict(_RAW_ENVIRONMENT)
        self._signals = list(map(raw_signal.getsignal, _CATCHABLE))
        self._folder = _working_folder()
        self._streams = sys.stdout, sys.stderr
        self._handlers, self._level = list(root.handlers), root.level

    def restore(self) -> None:
        """Raises OSError if the working folder is gone."""
        root = logging.getLogger()
        sys.stdout, sys.stderr = self._streams
        root.handlers = list(self._handlers)
        if root.level != self._level:
            root.setLevel(self._level)
        self._restore_signals()
        self._restore_environment()
        if self._folder is not None:
            os.chdir(self._folder)

    def _restore_signals(self) -> None:
        _stop_signals()
        handlers = map(raw_signal.getsignal, _CATCHABLE)
        for number, then, now in zip(_CATCHABLE, self._signals, handlers, strict=True):
            if then is not now and then is not None:
                raw_signal.signal(number, then)

    def _restore_environment(self) -> None:
        for name in {name for name, _ in _RAW_ENVIRONMENT.items() ^ self._environment.items()}:
            if name in self._environment:
                os.environb[name] = self._environment[name]
            else:
                del os.environb[name]


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def silence_errors() -> None:
    """Keep user code off the scheduler's terminal. Standard output never led there."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    os.close(null)


def reseed() -> None:
    """Forks of one parent must not draw the same numbers. `random` sees to this by itself."""
    if (numpy_random := sys.modules.get("numpy.random")) is not None:
        numpy_random.seed()
