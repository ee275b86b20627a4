"""The channel from user code to the scheduler, over a socket."""

import collections
import itertools
import os
import select
import socket
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec

from headwater.model import errors
from headwater.model.base import decode
from headwater.model.forking import Branch
from headwater.model.framing import HEADER, Question, Reply, Request, frame
from headwater.model.queries import Query, answer_type
from headwater.model.settings import RunnerSettings

A = TypeVar("A")

_REPLY_PREFIX = b'{"type":"Reply"'
_CHUNK_BYTES = 256 * 1024
_RECHECK_SECONDS = 1.0
"""A signal handler that asks may read the reply for which the code that it interrupted waits."""


class SocketChannel:
    """Safe across threads, forks, and signal handlers that raise or ask in the middle of a query.

    Of the threads that wait, one reads the socket and files each message for whoever wants it.
    """

    def __init__(self, sock: socket.socket, settings: RunnerSettings) -> None:
        self._settings = settings
        self._ids = itertools.count(1)
        self._attach(sock)

    @property
    def settings(self) -> RunnerSettings:
        return self._settings

    def ask(self, query: Query[A]) -> A:
        if self._pid != os.getpid():
            self._branch()
        request_id = next(self._ids)
        self.tell(Request(request_id, cast(Question, query)))
        if not self._wait_until(lambda: request_id in self._replies):
            raise errors.UnavailableError(
                f"{type(query).__name__} got no answer, because the scheduler has gone."
            )
        reply = self._replies.pop(request_id)
        if reply.error is not None:
            raise getattr(errors, reply.error_class or "", errors.HeadwaterError)(reply.error)
        return cast(A, decode(reply.value, answer_type(type(query))))

    def tell(self, message: object) -> None:
        """Send a message that has no answer."""
        self._send(frame(message))

    def receive(self, kind: Any) -> Any:
        """The next message that was sent unasked, or None once the scheduler has gone."""
        if not self._wait_until(lambda: bool(self._pushed)):
            return None
        return decode(self._pushed.popleft(), kind)

    def _attach(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self._socket = sock
        self._pid = os.getpid()
        self._closed = False
        self._writing = threading.RLock()
        self._outbox: collections.deque[tuple[memoryview, list[int]]] = collections.deque()
        self._arrival = threading.Condition()
        self._reader: int | None = None
        self._chunks: list[bytes] = []
        self._replies: dict[int, Reply] = {}
        self._pushed: collections.deque[bytes] = collections.deque()

    def _branch(self) -> None:
        """Get a socket for this process alone: on a shared one, any process may read a reply."""
        near, far = socket.socketpair()
        with far:
            _await_socket(self._socket, select.POLLOUT)
            try:
                socket.send_fds(self._socket, [frame(Branch())], [far.fileno()])
            except OSError:
                near.shutdown(socket.SHUT_RDWR)
        self._attach(near)

    def _send(self, data: bytes) -> None:
        """What an exception left half sent is finished first, which keeps the stream whole."""
        with self._writing:
            self._outbox.append((memoryview(data), []))
            while self._outbox:
                pending, counts = self._outbox[0]
                rest = pending[sum(counts) :]
                if not rest:
                    self._outbox.popleft()
                    continue
                try:
                    # No signal handler can run between a call made by `map` and `extend`.
                    counts.extend(map(self._socket.send, (rest,)))
                except BlockingIOError:
                    _await_socket(self._socket, select.POLLOUT)
                except ConnectionError:
                    self._outbox.clear()

    def _wait_until(self, arrived: Callable[[], bool]) -> bool:
        me = threading.get_ident()
        while True:
            try:
                with self._arrival:
                    if arrived() or self._closed:
                        return arrived()
                    if self._reader not in (None, me):
                        self._arrival.wait(_RECHECK_SECONDS)
                        continue
                    self._reader = me
                _await_socket(self._socket, select.POLLIN)
                with self._arrival:
                    self._read()
            finally:
                with self._arrival:
                    if self._reader == me:
                        self._reader = None
                        self._arrival.notify_all()

    def _read(self) -> None:
        try:
            # As in `_send`: bytes that were read cannot be lost to a handler that raises.
            self._chunks.extend(map(self._socket.recv, (_CHUNK_BYTES,)))
            ended = not self._chunks[-1]
        except BlockingIOError:
            ended = False
        except ConnectionError:
            ended = True
        while self._file_message():
            pass
        self._closed = ended

    def _file_message(self) -> bool:
        chunks = self._chunks
        held = sum(map(len, chunks))
        if held < HEADER.size:
            return False
        if len(chunks[0]) < HEADER.size:
            chunks[:] = [b"".join(chunks)]
        end = HEADER.size + HEADER.unpack_from(chunks[0])[0]
        if held < end:
            return False
        data = b"".join(chunks)
        body, rest = data[HEADER.size : end], data[end:]
        if body.startswith(_REPLY_PREFIX):
            reply: Reply = decode(body, Reply)
            self._replies[reply.id] = reply
        else:
            self._pushed.append(body)
        chunks[:] = [rest] if rest else []
        return True


def _await_socket(sock: socket.socket, events: int) -> None:
    poll = select.poll()
    poll.register(sock, events)
    poll.poll(_RECHECK_SECONDS * 1000)


def prepare_decoders(*kinds: Any) -> None:
    """Build decoders before forking, so that no child has to."""
    for kind in kinds:
        try:
            decode(b"", kind)
        except msgspec.DecodeError:
            continue
