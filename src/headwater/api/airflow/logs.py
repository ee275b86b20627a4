"""The log of one try of a task instance."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from headwater.api.access import Configured, Store, Viewer
from headwater.api.airflow.instances import INSTANCE
from headwater.api.airflow.views import AirflowRouter, View, wants_text
from headwater.api.inputs import CountInPath, MapIndex
from headwater.api.routing import Document
from headwater.operations.log_pages import PAGE_BYTES, AttemptLog, find_log, read_page, read_pages
from headwater.operations.lookup import instance_with_index, run_with_id

MAX_JSON_LOG_BYTES = 16 * PAGE_BYTES

router = AirflowRouter("Task instances")

_NDJSON = "application/x-ndjson"
_STAMP = r"\[(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d\.\d+Z)\]"
_RECORD = re.compile(rf"{_STAMP} (?:(DEBUG|INFO|WARNING|ERROR|CRITICAL) )?(.*)")


@router.both(f"GET {INSTANCE}/logs/{{try_number}}")
def get_log(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    try_number: CountInPath,
    request: Request,
    view: View,
    _caller: Viewer,
    database: Store,
    settings: Configured,
    full_content: bool = False,
    map_index: MapIndex = -1,
    token: Annotated[str, Query(pattern="^[0-9]{0,18}$")] = "",
) -> Response:
    """As JSON, a page and the token of the next. As text or NDJSON, all that there is."""
    with database.read() as tx:
        run = run_with_id(tx, dag_id, dag_run_id)
        instance = instance_with_index(tx, run, task_id, map_index)
    log = find_log(database, settings.home, run, instance, try_number, datetime.now(UTC))
    offset = int(token or 0)
    if _NDJSON in request.headers.get("accept", ""):
        return _stream(log, map(_as_ndjson, read_pages(log, offset)), _NDJSON)
    if wants_text(request, view):
        return _stream(log, read_pages(log, offset), "text/plain")
    page = read_page(log, offset, MAX_JSON_LOG_BYTES if full_content else PAGE_BYTES)
    if view.is_v2:
        following = None if page.is_last else str(page.next_offset)
        return view.one({"content": _messages(page.text), "continuation_token": following})
    # Airflow 2 sends the repr of a list of (host, text), and its callers parse that.
    content = repr([("", page.text)])
    return view.one({"content": content, "continuation_token": str(page.next_offset)})


def _stream(log: AttemptLog, pieces: Iterator[str] | Iterator[bytes], kind: str) -> Response:
    headers = {} if log.is_over else {"Airflow-Continuation-Token": str(log.size)}
    return StreamingResponse(pieces, headers=headers, media_type=kind)


def _as_ndjson(text: str) -> bytes:
    return msgspec.json.Encoder().encode_lines(_messages(text))


def _messages(text: str) -> list[Document]:
    return [_message(line) for line in text.removesuffix("\n").split("\n")] if text else []


def _message(line: str) -> Document:
    if record := _RECORD.match(line):
        day, time, level, event = record.groups()
        return {"timestamp": f"{day}T{time}", "level": (level or "info").lower(), "event": event}
    return {"event": line}
