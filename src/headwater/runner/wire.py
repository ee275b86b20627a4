"""Blocking reads and writes of the messages that steer a process."""

import os
import socket
from collections.abc import Iterable
from typing import Any

from headwater.model.base import decode
from headwater.model.framing import HEADER, frame


def adopt_socket(descriptor: int) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, fileno=descriptor)
    # User code may have set a default time-out for all new sockets.
    sock.setblocking(True)
    sock.set_inheritable(False)
    return sock


def read_message(sock: socket.socket, kind: Any) -> tuple[Any, list[int]]:
    """The next message and the descriptors attached to it. Raises EOFError if there is none.

    It never reads ahead, so the descriptors of later messages stay in the socket.
    """
    try:
        start, descriptors, _, _ = socket.recv_fds(sock, HEADER.size, 1)
        (size,) = HEADER.unpack(start + _read_exactly(sock, HEADER.size - len(start)))
        body = _read_exactly(sock, size)
    except ConnectionError:
        raise EOFError from None
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return decode(body, kind), descriptors


def write_messages(sock: socket.socket, messages: Iterable[object]) -> None:
    """Raises EOFError if the other side has gone."""
    try:
        sock.sendall(b"".join(map(frame, messages)))
    except ConnectionError:
        raise EOFError from None


def _read_exactly(sock: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        part = sock.recv(size, socket.MSG_WAITALL)
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
