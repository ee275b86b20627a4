"""`headwater python`: an interpreter on user code's side, with the store answering it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from headwater.app.stores import open_store
from headwater.model.base import decode, encode
from headwater.model.errors import HeadwaterError, InvalidError, NotFoundError
from headwater.model.framing import HEADER, Reply, Request, frame
from headwater.model.queries import AnyQuery
from headwater.model.settings import Settings
from headwater.operations.answers import answer
from headwater.project.database_urls import sqlite_url
from headwater.store.database import Database


def run_python(settings: Settings, arguments: Sequence[str]) -> int:
    """Gives the exit status, as a shell would."""
    ours, theirs = socket.socketpair()
    with ours, theirs, _store(settings) as database:
        environment = os.environ | {
            "HEADWATER_RUNNER_SETTINGS": encode(settings.runner).decode(),
            "HEADWATER_CHANNEL_FD": str(theirs.fileno()),
        }
        command = [sys.executable, "-m", "headwater.runner.python", *arguments]
        child = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
        theirs.close()
        # A Ctrl-C reaches the child by itself, and is the child's to act on.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, _frame: child.send_signal(number))
        threading.Thread(target=_serve, args=(ours, database), daemon=True).start()
        status = child.wait()
    return status if status >= 0 else 128 - status


@contextlib.contextmanager
def _store(settings: Settings) -> Iterator[Database]:
    """The home's, or else an empty one that leaves nothing behind."""
    with contextlib.ExitStack() as stack:
        try:
            database = open_store(settings)
        except NotFoundError:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="headwater-"))
            scratch = replace(settings, home=home, db_url=sqlite_url(Path(home, "headwater.db")))
            database = open_store(scratch, create=True)
        yield stack.enter_context(contextlib.closing(database))


def _serve(channel: socket.socket, database: Database) -> None:
    # Closing on any failure gives the child an error, where it would otherwise wait for ever.
    with contextlib.suppress(OSError), channel, channel.makefile("rb") as incoming:
        while (request := _next_request(incoming)) is not None:
            channel.sendall(frame(_reply(database, request)))


def _next_request(incoming: BinaryIO) -> Request | None:
    header = incoming.read(HEADER.size)
    if len(header) < HEADER.size:
        return None
    [size] = HEADER.unpack(header)
    body = incoming.read(size)
    return decode(body, Request) if len(body) == size else None


def _reply(database: Database, request: Request) -> Reply:
    question = request.question
    try:
        if not isinstance(question, AnyQuery):
            raise InvalidError("Only a task that the scheduler started can report a result.")
        with database.write() as tx:
            value = answer(tx, question)
    except HeadwaterError as error:
        return Reply(request.id, error=str(error), error_class=type(error).__name__)
    return Reply(request.id, msgspec.Raw(encode(value)))
