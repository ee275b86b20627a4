"""Kept HTTP connections to one server.

A hand-off makes three calls in a row, and `http.client` needs a third of httpx's time for each.
"""

import http.client
import ssl
import time
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_CONNECT_SECONDS = 3.0
_IDLE_SECONDS = 3.0
"""Shorter than the server's patience, or it would close a connection just as that is reused."""


class Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


class Connections:
    """For any number of threads."""

    def __init__(self, url: str) -> None:
        self.url, parts = url, urlsplit(url)
        self._address, self._prefix = parts.netloc, quote(parts.path, safe="/%")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._idle: list[tuple[float, http.client.HTTPConnection]] = []

    def post(self, path: str, token: str, body: bytes, timeout_seconds: float) -> Response:
        """Raises `OSError` or `HTTPException`."""
        connection = self._kept() or self._connect(min(timeout_seconds, _CONNECT_SECONDS))
        headers = {"authorization": f"Bearer {token or '-'}", "content-type": "application/json"}
        try:
            connection.sock.settimeout(timeout_seconds)
            connection.request("POST", self._prefix + path, body, headers)
            answer = connection.getresponse()
            response = Response(answer.status, answer.getheader("content-type", ""), answer.read())
        except BaseException:
            connection.close()
            raise
        if connection.sock is not None:
            self._idle.append((time.monotonic(), connection))
        return response

    def _kept(self) -> http.client.HTTPConnection | None:
        while True:
            try:
                used_at, connection = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - used_at < _IDLE_SECONDS:
                return connection
            connection.close()

    def _connect(self, timeout_seconds: float) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPConnection(self._address, timeout=timeout_seconds)
            if self._tls is None
            else http.client.HTTPSConnection(
                self._address, timeout=timeout_seconds, context=self._tls
            )
        )
        connection.connect()
        return connection
