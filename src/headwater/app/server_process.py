"""The HTTP server's process, kept apart so that requests never slow a hand-off."""

import errno
import os
import socket
import subprocess
import sys
import time

from headwater.model.base import encode
from headwater.model.errors import ConflictError, HeadwaterError
from headwater.model.settings import Settings

HOST = "127.0.0.1"
_RESTART_PAUSE_SECONDS = 1.0
_EXIT_SECONDS = 3.0


class ServerProcess:
    """It owns the listening socket, so requests queue while the server starts or restarts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._listener = _listen(settings.port)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}"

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
            [sys.executable, "-P", "-m", "headwater.app.server", str(descriptor)],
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


def _listen(port: int) -> socket.socket:
    """The server of a Headwater that was just killed may hold the port for a moment longer."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while True:
        try:
            return socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise HeadwaterError(f"Port {port} cannot be opened: {error.strerror}.") from None
            if time.monotonic() > deadline:
                raise ConflictError(f"Port {port} is in use. Choose another with --port.") from None
            time.sleep(0.05)
