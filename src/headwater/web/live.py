"""Server-sent events: one watch on the store for all readers, and only while there are any."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from headwater.model.errors import HeadwaterError
from headwater.store.database import Database
from headwater.store.watching import ChangeWatch

LOOK_SECONDS = 0.3
KEEP_ALIVE_SECONDS = 10.0
KEEP_ALIVE = ":\n\n"

_REFRESH_SECONDS = 30.0
"""Some things change with no write, as when a scheduler dies."""


def event_stream(messages: AsyncIterator[str]) -> StreamingResponse:
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(messages, headers=headers, media_type="text/event-stream")


class ChangeSignal:
    def __init__(self, database: Database) -> None:
        self.is_stopping: Callable[[], bool] = lambda: False
        """Streams end when this is true, or they would hold up the server's exit."""
        self._watch = ChangeWatch(database)
        self._readers: set[asyncio.Event] = set()
        self._watcher: asyncio.Task[None] | None = None

    async def messages(self) -> AsyncIterator[str]:
        """The first covers whatever happened between the page and this stream."""
        changed = asyncio.Event()
        self._readers.add(changed)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._keep_watch())
        else:
            changed.set()
        try:
            yield "retry: 2000\n\n"
            while not self.is_stopping():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), KEEP_ALIVE_SECONDS)
                message = "data: changed\n\n" if changed.is_set() else KEEP_ALIVE
                changed.clear()
                yield message
        finally:
            self._readers.discard(changed)

    async def _keep_watch(self) -> None:
        due = 0.0
        try:
            while self._readers and not self.is_stopping():
                if await run_in_threadpool(self._has_changed) or time.monotonic() > due:
                    due = time.monotonic() + _REFRESH_SECONDS
                    self._wake_readers()
                await asyncio.sleep(LOOK_SECONDS)
        finally:
            self._watch.close()
            self._wake_readers()

    def _wake_readers(self) -> None:
        for reader in self._readers:
            reader.set()

    def _has_changed(self) -> bool:
        try:
            return self._watch.has_changed()
        except HeadwaterError:
            self._watch.close()
            return False
