"""Making the HTTP server's process by a fork, so that it shares what the scheduler has imported.

That saves some 10 MB. It must be done before any thread is started or any store is opened.
"""

import contextlib
import gc
import importlib
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from headwater.model.settings import Settings

MODULE = "headwater.cli.up_server"
NAME = "headwater-http"
_NEEDED_LATER = {
    "sqlite": ("watchfiles", "sqlalchemy.dialects.sqlite"),
    "postgresql": ("watchfiles", "sqlalchemy.dialects.postgresql", "psycopg"),
}
"""By both processes, on each kind of store."""


class ServerFork:
    """It sleeps until it is given its port, and from then on is used as a `Popen` is."""

    def __init__(self) -> None:
        self.stdin, theirs = socket.socketpair()
        self._code: int | None = None
        # The collector would otherwise write to, and so copy, every shared page.
        gc.freeze()
        with theirs:
            self._pid = os.fork()
            if self._pid == 0:
                self.stdin.close()
                _run_and_exit(theirs)

    def wake(self, listener: socket.socket) -> None:
        socket.send_fds(self.stdin, [b"."], [listener.fileno()])

    def poll(self) -> int | None:
        if self._code is None and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            self._code = os.waitstatus_to_exitcode(ended[1])
        return self._code

    def wait(self, timeout: float = float("inf")) -> None:
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(MODULE, timeout)
            time.sleep(0.005)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self._pid, signal.SIGKILL)


@contextlib.contextmanager
def server_fork(settings: Settings) -> Iterator[ServerFork | None]:
    """None where a fork is not safe or not wanted."""
    if sys.platform != "linux" or settings.start_method == "spawn" or threading.active_count() > 1:
        yield None
        return
    for name in _NEEDED_LATER["sqlite" if settings.db_url.startswith("sqlite") else "postgresql"]:
        with contextlib.suppress(ImportError):  # Opening the store says what to install.
            importlib.import_module(name)
    fork = ServerFork()
    try:
        yield fork
    finally:
        fork.stdin.close()
        fork.kill()
        fork.wait()


def _run_and_exit(parent: socket.socket) -> None:
    code = 1
    try:
        _serve(parent)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _serve(parent: socket.socket) -> None:
    """Become what `python -m` of the module would be, once the port arrives."""
    os.setsid()
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(NAME)
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 1)
    os.dup2(parent.fileno(), 0)
    with parent:
        _, descriptors, _, _ = socket.recv_fds(parent, 1, 1)
    if descriptors:
        os.set_inheritable(descriptors[0], False)
        sys.argv[1:] = [str(descriptors[0])]
        with open(0, closefd=False) as sys.stdin:
            runpy.run_module(MODULE, run_name="__main__")
