"""Answers as records, which also describe themselves in the OpenAPI document."""

import operator
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import msgspec

from headwater.api.routing import Json
from headwater.model.base import Record
from headwater.model.events import Event

PREFIX = "/api/headwater"
ANSWER = "x-answer"


class EventAnswer(Record, frozen=True):
    id: int
    asset_id: int
    uri: str
    name: str
    timestamp: datetime
    extra: dict[str, Any]
    aliases: tuple[str, ...]
    data_date: date | None
    version: str | None
    partition_key: str | None
    warnings: tuple[str, ...]
    source_dag_id: str | None
    source_run_id: str | None
    source_task_id: str | None
    source_map_index: int


_SAME_IN_EVENT = operator.attrgetter(*EventAnswer.__struct_fields__[4:])


def event_fields(event: Event) -> Sequence[Any]:
    """The values of an `EventAnswer`."""
    return event.id, event.asset.id, event.asset.uri, event.asset.name, *_SAME_IN_EVENT(event)


def answers(kind: type[Record]) -> dict[str, Any]:
    """For a route's `openapi_extra`. The schema is built only when the document is asked for."""
    return {ANSWER: f"{kind.__module__}:{kind.__name__}"}


def answer(record: Record) -> Json:
    return Json(_in_full(record))


def _in_full(value: Any) -> Any:
    """Records leave out their defaults when encoded, and a client should not need to know those."""
    if isinstance(value, Record):
        return {name: _in_full(each) for name, each in msgspec.structs.asdict(value).items()}
    return [_in_full(each) for each in value] if isinstance(value, tuple) else value
