"""Keeps the process of the watchers and forwarders running, if there are any."""

import contextlib
import subprocess
import sys
import time
from datetime import UTC, datetime

from headwater.model.base import encode
from headwater.model.settings import Settings
from headwater.operations.peers import register_peers
from headwater.store.database import Database

_RESTART_PAUSE_SECONDS = 5.0
_EXIT_SECONDS = 3.0


class PeerProcess:
    """Make it before the scheduler's first turn, so that a new forwarder misses no event."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        with database.write() as tx:
            register_peers(tx, settings.peers, datetime.now(UTC))

    def keep_running(self) -> int | None:
        """Start it if need be. Gives the exit code of one that had to be replaced."""
        if not self._settings.peers:
            return None
        code = None if self._process is None else self._process.poll()
        if self._process is not None:
            if code is None or time.monotonic() - self._started_at < _RESTART_PAUSE_SECONDS:
                return None
            self.close()
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "headwater.app.peers"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(encode(self._settings) + b"\n")
        return code

    def close(self) -> None:
        if self._process is None or self._process.stdin is None:
            return
        self._process.stdin.close()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
