"""The thread that copies this machine's logs to the store. No turn ever waits for it."""

import contextlib
import functools
import logging
import threading
from collections.abc import Hashable
from datetime import UTC, datetime
from pathlib import Path

from headwater.model.errors import UnavailableError
from headwater.model.logs import log_name, log_path
from headwater.store import logs
from headwater.store.database import Database
from headwater.system.log_tail import LogTail, Span, source_of

_PAUSE_SECONDS = 0.4
_LAST_LINES_SECONDS = 3.0
_LOGS_AT_ONCE = 32
_LOG = logging.getLogger(__name__)


class _Backlog:
    """A file that names the logs not yet copied whole, for the next start after a crash."""

    def __init__(self, home: str) -> None:
        self._home, self._file = home, Path(home, "unsent-logs")
        self._paths: set[str] = set()

    def read(self) -> set[str]:
        with contextlib.suppress(OSError):
            names = self._file.read_text(errors="replace").split()
            self._paths = {log_path(self._home, name) for name in names}
        return set(self._paths)

    def add(self, path: str) -> None:
        if path not in self._paths:
            self._paths.add(path)
            self._write("a", {path})

    def shorten_to(self, paths: set[str]) -> None:
        if paths != self._paths:
            self._paths = paths
            self._write("w", paths)

    def _write(self, mode: str, paths: set[str]) -> None:
        with contextlib.suppress(OSError), self._file.open(mode) as file:
            file.writelines(f"{log_name(path)}\n" for path in paths)


class LogShipper:
    """A `LogFollower`. While the store is away the files keep the bytes."""

    def __init__(self, database: Database, home: str) -> None:
        self._database, self._home = database, home
        self._backlog = _Backlog(home)
        self._writers: dict[Hashable, str] = {}
        self._ended = self._backlog.read()
        self._tails: dict[str, LogTail] = {}
        self._lock = threading.Lock()
        self._has_work, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_shipping, name="logs", daemon=True)
        self._has_work.set()
        self._thread.start()

    @functools.cached_property
    def _source(self) -> str:
        return source_of(self._home)

    def follow(self, writer: Hashable, path: str) -> None:
        with self._lock:
            self._writers[writer] = path
            self._backlog.add(path)
        self._has_work.set()

    def release(self, writer: Hashable) -> None:
        with self._lock:
            if (path := self._writers.pop(writer, None)) is not None:
                self._ended.add(path)

    def ship_once(self, path: str) -> None:
        """For a file that the scheduler may have added a note to."""
        self.follow(path, path)
        self.release(path)

    def close(self) -> None:
        for writer in list(self._writers):
            self.release(writer)
        self._closed.set()
        self._has_work.set()
        self._thread.join(_LAST_LINES_SECONDS)

    def _keep_shipping(self) -> None:
        is_last = False
        while not is_last and self._has_work.wait():
            is_last = self._closed.wait(_PAUSE_SECONDS)
            with self._lock:
                growing, ended, self._ended = set(self._writers.values()), self._ended, set()
            try:
                self._ship(growing, ended)
                ended.clear()
            except (UnavailableError, OSError):
                pass
            except Exception:
                _LOG.exception("Some logs did not reach the store. Their files are kept.")
                ended.clear()
            with self._lock:
                self._ended |= ended
                self._backlog.shorten_to({*self._writers.values(), *self._ended})
                if not (self._writers or self._ended):
                    self._has_work.clear()
            is_last |= self._closed.is_set() and not self._has_work.is_set()

    def _ship(self, growing: set[str], ended: set[str]) -> None:
        paths = sorted(growing | ended)
        for start in range(0, len(paths), _LOGS_AT_ONCE):
            batch = paths[start : start + _LOGS_AT_ONCE]
            self._open(batch)
            while batch:
                batch = [path for path in self._send(batch, ended) if path in ended]
        self._tails = {path: tail for path, tail in self._tails.items() if path in growing}

    def _open(self, paths: list[str]) -> None:
        if new := [path for path in paths if path not in self._tails]:
            with self._database.read() as tx:
                for path in new:
                    reached = logs.reached_by(tx, log_name(path), self._source)
                    self._tails[path] = LogTail(path, reached)

    def _send(self, paths: list[str], ended: set[str]) -> list[str]:
        """Gives those that had something to send."""
        found = {path: self._tails[path].pending(is_over=path in ended) for path in paths}
        news: dict[str, list[Span]] = {path: spans for path, spans in found.items() if spans}
        if news:
            now = datetime.now(UTC)
            with self._database.write_logs() as tx:
                for path, spans in news.items():
                    for offset, data in spans:
                        logs.append_log(tx, log_name(path), self._source, offset, data, now)
        for path, spans in news.items():
            self._tails[path].confirm(spans)
        return list(news)
