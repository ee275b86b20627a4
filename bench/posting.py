"""A load generator for HTTP POSTs. It shares the cores, so it does as little as it can."""

import re
import selectors
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from bench.project import WorkloadError

PATIENCE_SECONDS = 60
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Answer(NamedTuple):
    body: bytes
    seconds: float


def post_all(
    port: int, path: str, token: str, bodies: Iterable[bytes], clients: int
) -> list[Answer]:
    """Each client keeps a connection, and posts the next body once it has its last one's answer."""
    head = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
        "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    ).encode()
    requests, answers = (head % len(body) + body for body in bodies), []
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(clients):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            if not (client := _Client(connection, requests)).is_done:
                selector.register(connection, selectors.EVENT_READ, client)
        while selector.get_map():
            if not (ready := selector.select(PATIENCE_SECONDS)):
                raise WorkloadError(f"No answer came in {PATIENCE_SECONDS} s.")
            for key, _ in ready:
                if answer := key.data.receive():
                    answers.append(answer)
                if key.data.is_done:
                    selector.unregister(key.fileobj)
    return answers


class _Client:
    def __init__(self, connection: socket.socket, requests: Iterator[bytes]) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection, self._requests = connection, requests
        self._send_next()

    def _send_next(self) -> None:
        request = next(self._requests, b"")
        self._received, self._sent_at, self.is_done = b"", time.perf_counter(), not request
        self._connection.sendall(request)

    def receive(self) -> Answer | None:
        """The answer, once it is whole."""
        more = self._connection.recv(1 << 16)
        if not more:
            raise WorkloadError("The server closed a connection.")
        self._received += more
        head, gap, body = self._received.partition(b"\r\n\r\n")
        if not gap or len(body) < int(_LENGTH.search(head)[1]):
            return None
        if not head.startswith(b"HTTP/1.1 200"):
            raise WorkloadError(f"A post was refused: {self._received[:500].decode()}")
        answer = Answer(body, time.perf_counter() - self._sent_at)
        self._send_next()
        return answer
