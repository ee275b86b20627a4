"""An attempt's log, as a stream and as a file."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from headwater.api.access import viewer
from headwater.model.errors import NotFoundError
from headwater.model.logs import task_log
from headwater.model.runs import Run, TaskInstance
from headwater.operations.log_sources import Log, gap_notice
from headwater.operations.log_tails import attempt_is_over, lag_seconds, read_on
from headwater.store import tasks
from headwater.web.live import KEEP_ALIVE, KEEP_ALIVE_SECONDS, LOOK_SECONDS, event_stream
from headwater.web.pages.runs import named_run
from headwater.web.paging import Number
from headwater.web.visits import Visit, Visiting

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_ASK_SECONDS = 2.0
_CHUNK_BYTES = 1 << 20
_LARGEST_OFFSET = 2**62


class Attempt:
    def __init__(
        self,
        visit: Visiting,
        dag_id: str,
        run_id: str,
        task: str,
        instance: int,
        try_number: Number,
    ) -> None:
        self._database, self._try_number = visit.database, try_number
        self._run, self._instance = _find(visit, dag_id, run_id, task, instance)
        path = task_log(visit.site.settings.home, self._run, self._instance, try_number)
        self.log = Log(visit.database, path)

    def is_over(self) -> bool:
        with self._database.read() as tx:
            if not attempt_is_over(tx, self._run, self._instance, self._try_number):
                return False
            siblings = tasks.list_instances(tx, self._run.id, [self._instance.task_id])
        found = (each for each in siblings if each.id == self._instance.id)
        ended = next((each.end_date or each.start_date for each in found), None)
        return not lag_seconds(self.log, ended, datetime.now(UTC))


def _find(
    visit: Visit, dag_id: str, run_id: str, task_id: str, instance_id: int
) -> tuple[Run, TaskInstance]:
    with visit.database.read() as tx:
        run = named_run(visit, tx, dag_id, run_id)
        for each in tasks.list_instances(tx, run.id, [task_id]):
            if each.id == instance_id:
                return run, each
    raise NotFoundError(f"Run {run.run_id!r} has no such instance of task {task_id!r}.")


@router.get("/dags/{dag_id}/runs/{run_id}/log/stream")
async def log_stream(
    visit: Visiting,
    attempt: Annotated[Attempt, Depends()],
    offset: Annotated[int, Query(ge=0, le=_LARGEST_OFFSET)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_LARGEST_OFFSET)] = 0,
) -> Response:
    return event_stream(_follow(visit, attempt, max(offset, last_event_id)))


async def _follow(visit: Visit, attempt: Attempt, offset: int) -> AsyncIterator[str]:
    """Each message's id is the offset to go on from."""
    ask_at, keep_alive_at = 0.0, time.monotonic() + KEEP_ALIVE_SECONDS
    while not visit.site.signal.is_stopping():
        # The state is read first, so that what was written before the end is not missed.
        is_over = False
        if time.monotonic() >= ask_at:
            is_over = await run_in_threadpool(attempt.is_over)
            ask_at = time.monotonic() + _ASK_SECONDS
        piece = await run_in_threadpool(read_on, attempt.log, offset)
        offset = piece.next_offset
        if piece.text:
            yield f"id: {offset}\ndata: {json.dumps(piece.text)}\n\n"
        if is_over:
            yield "event: end\ndata: end\n\n"
            return
        if time.monotonic() >= keep_alive_at:
            keep_alive_at = time.monotonic() + KEEP_ALIVE_SECONDS
            yield KEEP_ALIVE
        await asyncio.sleep(LOOK_SECONDS)


@router.get("/dags/{dag_id}/runs/{run_id}/log")
def log_file(attempt: Annotated[Attempt, Depends()]) -> Response:
    if not (size := attempt.log.size()):
        raise NotFoundError("This attempt left no log, or it was deleted.")
    headers = {"Content-Disposition": 'attachment; filename="attempt.log"'}
    return StreamingResponse(_chunks(attempt.log, size), headers=headers, media_type="text/plain")


def _chunks(log: Log, size: int) -> Iterator[bytes]:
    """Only what there was at the start, as a log may grow without end."""
    offset = 0
    while offset < size:
        left_out, data = log.read(offset, min(_CHUNK_BYTES, size - offset))
        if not data:
            return
        offset += left_out + len(data)
        yield gap_notice(left_out).encode() + data
