"""The HTTP server's process, kept apart so that requests never slow a hand-off."""

import os
import select
import subprocess
import sys
import time

from headwater.app.listening import open_port
from headwater.model.base import encode
from headwater.model.settings import Settings

_RESTART_PAUSE_SECONDS = 1.0
_EXIT_SECONDS = 3.0
_OPTIONS = ("-P", "-X", "no_debug_ranges")
"""Tracebacks do without columns, which take megabytes."""


class ServerProcess:
    """It owns the listening socket, so requests queue while the server starts or restarts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._listener, self.url = open_port(settings)
        self._process: subprocess.Popen[bytes] | None = None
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
        descriptor = self._listener.fileno()
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, *_OPTIONS, "-m", "headwater.cli.up_server", str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )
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

    def _hang_up(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()
