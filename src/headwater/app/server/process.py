"""The HTTP server's process, kept apart so that requests never slow a hand-off."""

import os
import select
import subprocess
import sys
import time

from headwater.app.server.fork import MODULE, ServerFork
from headwater.app.server.port import open_port
from headwater.model.base import encode
from headwater.model.settings import Settings

_RESTART_PAUSE_SECONDS = 1.0
_EXIT_SECONDS = 3.0


class ServerProcess:
    """It owns the listening socket, so requests queue while the server starts or restarts."""

    def __init__(self, settings: Settings, fork: ServerFork | None = None) -> None:
        """`fork` becomes the first server. Any later one is a new interpreter."""
        self._settings, self._fork = settings, fork
        self._listener, self.url = open_port(settings)
        self._process: subprocess.Popen[bytes] | ServerFork | None = None
        self._started_at = 0.0

    def start_if_called(self) -> None:
        """Start it only if a request is waiting."""
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        if waiting.poll(0):
            self.keep_running()

    def keep_running(self) -> int | None:
        """Start it if need be. Gives the exit code of one that had to be replaced."""
        code = None if self._process is None else self._process.poll()
        if self._process is not None:
            if code is None or time.monotonic() - self._started_at < _RESTART_PAUSE_SECONDS:
                return None
            self._hang_up()
        self._started_at = time.monotonic()
        self._process = self._wake_fork() or self._spawn()
        assert self._process.stdin is not None
        os.write(self._process.stdin.fileno(), encode(self._settings) + b"\n")
        return code

    def close(self) -> None:
        self._listener.close()
        if self._process is not None:
            self._hang_up()
            try:
                self._process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def _wake_fork(self) -> ServerFork | None:
        fork, self._fork = self._fork, None
        if fork is None or fork.poll() is not None:
            return None
        fork.wake(self._listener)
        return fork

    def _spawn(self) -> "subprocess.Popen[bytes]":
        descriptor = self._listener.fileno()
        return subprocess.Popen(
            [sys.executable, "-P", "-m", MODULE, str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )

    def _hang_up(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()
