"""Running a command of the CLI for a remote caller, with one route for each role."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Callable
from typing import Annotated

import msgspec
from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse

from headwater.api.access import ROLES_BY_DEPENDENCY, Caller, Configured, RawBody, Store
from headwater.api.routing import StrictRouter
from headwater.model.base import decode, encode
from headwater.model.commands import COMMANDS_PATH, FRAMES_TYPE, CommandCall, Ended, Frame, Text
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.settings import Settings
from headwater.store.database import Database

MAX_AT_ONCE = 64
_KEEP_ALIVE_SECONDS = 5
_PIECES_IN_FLIGHT = 4

_log = logging.getLogger(__name__)
_seats = threading.BoundedSemaphore(MAX_AT_ONCE)

router = StrictRouter("Headwater: the CLI", COMMANDS_PATH)


class CallerLeftError(Exception):
    """Nobody is reading any more."""


class Line:
    """A command's way to its caller. Only logs and pauses wait, never a transaction."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._frames: asyncio.Queue[tuple[bytes, bool] | None] = asyncio.Queue()
        self._room = threading.Semaphore(_PIECES_IN_FLIGHT)
        self._has_left = threading.Event()

    def send(self, frame: Frame) -> None:
        if is_bulk := isinstance(frame, Text):
            while not self._room.acquire(timeout=1):
                self.pause(0)
        self._put((encode(frame) + b"\n", is_bulk))

    def pause(self, seconds: float) -> None:
        if self._has_left.wait(seconds):
            raise CallerLeftError

    def close(self) -> None:
        self._put(None)

    def _put(self, item: tuple[bytes, bool] | None) -> None:
        # The loop is closed if the server stopped meanwhile.
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._frames.put_nowait, item)

    async def frames(self, work: threading.Thread) -> AsyncIterator[bytes]:
        work.start()
        try:
            while item := await self._next():
                yield item[0]
                if item[1]:
                    self._room.release()
        finally:
            self._has_left.set()

    async def _next(self) -> tuple[bytes, bool] | None:
        try:
            return await asyncio.wait_for(self._frames.get(), _KEEP_ALIVE_SECONDS)
        except TimeoutError:
            return b"\n", False


Work = Callable[[Line], None]
CommandRunner = Callable[[CommandCall, Caller, Database, Settings], Work]
"""Raises if the command is not for this caller. The CLI's layer supplies it."""


def _perform(work: Work, line: Line) -> None:
    if not _seats.acquire(blocking=False):
        line.send(Ended(1, f"The server is running {MAX_AT_ONCE} commands already. Try again."))
        line.close()
        return
    try:
        work(line)
    except CallerLeftError:
        pass
    except Exception:
        _log.exception("A remote command failed")
        line.send(Ended(1, "Headwater failed on this command. The server's log has the cause."))
    finally:
        _seats.release()
        line.close()


def _route_for(dependency: Callable[..., object]) -> Callable[..., object]:
    async def run_command(
        request: Request,
        body: RawBody,
        caller: Annotated[Caller, Depends(dependency)],
        database: Store,
        settings: Configured,
    ) -> Response:
        """For `headwater --url`. Its body and its answer may change from release to release."""
        try:
            call = decode(body, CommandCall)
        except msgspec.DecodeError as error:
            raise InvalidError(
                f"The body is not a command that this release knows: {error}."
            ) from None
        runner: CommandRunner | None = getattr(request.app.state, "command_runner", None)
        if runner is None:
            raise NotFoundError("This server runs no commands.")
        work, line = await asyncio.to_thread(runner, call, caller, database, settings), Line()
        frames = line.frames(threading.Thread(target=_perform, args=(work, line), daemon=True))
        return StreamingResponse(frames, 200, {"X-Accel-Buffering": "no"}, FRAMES_TYPE)

    return run_command


for _dependency, _role in ROLES_BY_DEPENDENCY.items():
    if _role is not None and callable(_dependency):
        router.post(f"/{_role}", name=f"run_{_role}_command")(_route_for(_dependency))
