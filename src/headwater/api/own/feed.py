"""Following events without gaps: in pages, or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Annotated, Literal

from fastapi import Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from headwater.api.access import Store, viewer
from headwater.api.inputs import MAX_ID, MAX_LISTED, Id, Text
from headwater.api.own.answers import PREFIX, EventAnswer, answer, answers, event_fields
from headwater.api.routing import StrictRouter
from headwater.model.base import Record, encode
from headwater.model.errors import HeadwaterError
from headwater.operations.feed import Stretch, read_feed
from headwater.store.database import Database

MAX_STREAM_SECONDS = 300
_POLL_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 15
_EVENTS_PER_READ = 100

Prefixes = Annotated[list[Text], Query(alias="prefix", max_length=100, default_factory=list)]

router = StrictRouter("Headwater: events", PREFIX)
router.dependencies.append(Depends(viewer))


class EventPage(Record, frozen=True):
    events: tuple[EventAnswer, ...]
    cursor: int
    """The next request's `after`."""
    more: bool
    newest_id: int


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/events", openapi_extra=answers(EventPage))
def page_events(
    database: Store,
    prefixes: Prefixes,
    after: Id | Literal["now"] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 100,
) -> Response:
    """The events after a position, oldest first."""
    stretch = _read(database, None if after == "now" else after, prefixes, limit)
    events = tuple(EventAnswer(*event_fields(event)) for event in stretch.events)
    return answer(EventPage(events, stretch.cursor, stretch.more, stretch.newest_id))


@router.get("/events/stream", response_class=EventStream)
def stream_events(
    request: Request,
    database: Store,
    prefixes: Prefixes,
    after: Id | Literal["now"] = "now",
    seconds: Annotated[float, Query(ge=0, le=MAX_STREAM_SECONDS)] = MAX_STREAM_SECONDS,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> Response:
    """The events after `Last-Event-ID`, or else after `after`, as they are committed."""
    position = after if last_event_id is None else last_event_id
    first = _read(database, None if position == "now" else position, prefixes, _EVENTS_PER_READ)
    ends_at, state = time.monotonic() + seconds, request.app.state
    frames = _frames(
        database, first, prefixes, lambda: time.monotonic() >= ends_at or state.is_stopping()
    )
    return EventStream(frames, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


def _read(database: Database, after: int | None, prefixes: Sequence[str], limit: int) -> Stretch:
    with database.read() as tx:
        return read_feed(tx, after, prefixes, limit)


async def _frames(
    database: Database, stretch: Stretch, prefixes: Sequence[str], is_over: Callable[[], bool]
) -> AsyncIterator[bytes]:
    yield b"retry: 1000\n"
    told, told_at = None, 0.0
    while True:
        if stretch.cursor != told or time.monotonic() - told_at > _KEEP_ALIVE_SECONDS:
            yield _framed(stretch)
            told, told_at = stretch.cursor, time.monotonic()
        if is_over():
            return
        if not stretch.more:
            await asyncio.sleep(_POLL_SECONDS)
        try:
            stretch = await run_in_threadpool(
                _read, database, stretch.cursor, prefixes, _EVENTS_PER_READ
            )
        except HeadwaterError:
            # The status has gone out. The client connects again, and is then told what is wrong.
            return


def _framed(stretch: Stretch) -> bytes:
    """A frame with no data moves the client's position, and is not an event."""
    frames = [
        b"id: %d\ndata: %b\n\n" % (event.id, encode(EventAnswer(*event_fields(event))))
        for event in stretch.events
    ]
    if not stretch.events or stretch.events[-1].id != stretch.cursor:
        frames.append(b"id: %d\n\n" % stretch.cursor)
    return b"".join(frames)
