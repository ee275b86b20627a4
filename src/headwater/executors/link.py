"""The executor's end of a socket to a process. It never blocks."""

import collections
import os
import socket
from collections.abc import Callable

import msgspec

from headwater.executors.reactor import Reactor
from headwater.model.base import decode, encode
from headwater.model.errors import HeadwaterError, InvalidError
from headwater.model.forking import Branch, Ended, Imported, Spent, Started, Vacant
from headwater.model.framing import HEADER, UNANSWERED, Reply, Request, frame
from headwater.model.limits import MAX_MESSAGE_BYTES

Incoming = Request | Started | Ended | Imported | Branch | Vacant | Spent

_CHUNK_BYTES = 256 * 1024
_MAX_DRAIN_CHUNKS = 256


class Link:
    def __init__(
        self,
        reactor: Reactor,
        sock: socket.socket,
        on_message: Callable[["Link", Incoming], None],
        on_end: Callable[["Link", bool], None],
    ) -> None:
        """`on_end` is told whether the cause was garbage, rather than the end of the stream."""
        sock.setblocking(False)
        self._reactor = reactor
        self._socket = sock
        self._on_message = on_message
        self._on_end = on_end
        self._inbox = bytearray()
        self._outbox: collections.deque[tuple[memoryview, int | None]] = collections.deque()
        self._received: collections.deque[int] = collections.deque()
        self._congested = False
        self.closed = False
        reactor.watch(sock.fileno(), self._ready)

    def send(self, message: object, descriptor: int | None = None) -> None:
        """A descriptor must stay open until the other side has it, or this link is closed."""
        if not self.closed:
            self._outbox.append((memoryview(frame(message)), descriptor))
            self._write()

    def reply(self, request_id: int, answer: object) -> None:
        if request_id == UNANSWERED:
            return
        if isinstance(answer, HeadwaterError):
            self.send(Reply(request_id, error=str(answer), error_class=type(answer).__name__))
            return
        try:
            self.send(Reply(request_id, msgspec.Raw(encode(answer))))
        except InvalidError as too_large:
            self.reply(request_id, too_large)

    def take_descriptor(self) -> int | None:
        return self._received.popleft() if self._received else None

    def drain(self) -> None:
        """Deliver all that a process sent before it died."""
        for _ in range(_MAX_DRAIN_CHUNKS):
            if not self._read():
                return

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._reactor.forget(self._socket.fileno())
        self._socket.close()
        self._outbox.clear()
        while self._received:
            os.close(self._received.pop())

    def _ready(self) -> None:
        if self._congested and not self.closed:
            self._write()
        self._read()

    def _write(self) -> None:
        while self._outbox:
            data, descriptor = self._outbox[0]
            try:
                if descriptor is None:
                    count = self._socket.send(data)
                else:
                    count = socket.send_fds(self._socket, [data], [descriptor])
            except BlockingIOError:
                break
            except OSError:
                # The process has gone. What it sent first is still there to be read.
                self._outbox.clear()
                break
            if count == len(data):
                self._outbox.popleft()
            else:
                self._outbox[0] = (data[count:], None)
        if self._congested != bool(self._outbox):
            self._congested = bool(self._outbox)
            self._reactor.watch(self._socket.fileno(), self._ready, writes=self._congested)

    def _read(self) -> bool:
        """Whether there may be more."""
        if self.closed:
            return False
        try:
            data, descriptors, _, _ = socket.recv_fds(self._socket, _CHUNK_BYTES, 1)
        except BlockingIOError:
            return False
        except OSError:
            data, descriptors = b"", []
        self._received.extend(descriptors)
        if not data:
            self._end(garbage=False)
            return False
        self._inbox += data
        while not self.closed and (message := self._next_message()) is not None:
            self._on_message(self, message)
        return True

    def _next_message(self) -> Incoming | None:
        inbox = self._inbox
        if len(inbox) <= HEADER.size:
            return None
        end = HEADER.size + HEADER.unpack_from(inbox)[0]
        if end - HEADER.size > MAX_MESSAGE_BYTES or inbox[HEADER.size] != ord("{"):
            self._end(garbage=True)
            return None
        if len(inbox) < end:
            return None
        body = bytes(memoryview(inbox)[HEADER.size : end])
        del inbox[:end]
        try:
            message: Incoming = decode(body, Incoming)
        except (msgspec.DecodeError, ValueError, RecursionError):
            self._end(garbage=True)
            return None
        return message

    def _end(self, *, garbage: bool) -> None:
        self.close()
        self._on_end(self, garbage)
