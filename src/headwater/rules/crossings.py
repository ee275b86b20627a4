"""What an event carries from system to system, so that it is known again wherever it comes.

Airflow keeps nothing of an event but its extra, so that is where the trail rides.
"""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from headwater.model.base import Record, utc
from headwater.model.limits import MAX_ID_CHARS
from headwater.model.peers import Crossing

TRAIL_KEY = "headwater"
_ADDRESSES_KEPT = 16


class Trail(Record, frozen=True):
    origin: Annotated[str, msgspec.Meta(max_length=MAX_ID_CHARS)]
    via: tuple[str, ...] = ()
    data_date: date | None = None
    version: str | None = None
    partition_key: str | None = None


class Sighting(Record, frozen=True, kw_only=True):
    """An event as one system has it."""

    id: int
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    uri: str | None = None
    extra: Any = None
    source_dag_id: str | None = None
    data_date: date | None = None
    version: str | None = None
    partition_key: str | None = None


def is_covered(uri: str, patterns: Iterable[str]) -> bool:
    return any(uri.startswith(p[:-1]) if p.endswith("*") else uri == p for p in patterns)


def origin_of(event_id: int, timestamp: datetime) -> str:
    """It names no system, so it holds whatever address each of the others knows that one by."""
    return f"{event_id}@{utc(timestamp).isoformat(timespec='microseconds')}"


def read_origin(origin: str) -> tuple[int, datetime] | None:
    number, _, moment = origin.partition("@")
    try:
        event_id, timestamp = int(number), utc(datetime.fromisoformat(moment))
    except (ValueError, OverflowError):
        return None
    return (event_id, timestamp) if 0 <= event_id < 2**63 else None


def trail_in(extra: dict[str, Any]) -> Trail | None:
    if TRAIL_KEY not in extra:
        return None
    try:
        trail = msgspec.convert(extra[TRAIL_KEY], Trail)
    except msgspec.ValidationError:
        return None
    return trail if read_origin(trail.origin) else None


def crossing_of(seen: Sighting, uri: str) -> Crossing:
    """What a task sent is a new event, even if the task copied the extra of an earlier one."""
    extra = seen.extra if isinstance(seen.extra, dict) else {}
    trail = trail_in(extra) if seen.source_dag_id is None else None
    trail = trail or Trail(origin_of(seen.id, seen.timestamp))
    return Crossing(
        uri,
        trail.origin,
        {key: value for key, value in extra.items() if key != TRAIL_KEY},
        seen.data_date or trail.data_date,
        seen.version or trail.version,
        seen.partition_key or trail.partition_key,
        trail.via,
    )


def leaving(crossing: Crossing, address: str) -> Crossing:
    return replace(crossing, via=(*crossing.via, address)[-_ADDRESSES_KEPT:])


def extra_with_trail(crossing: Crossing) -> dict[str, Any]:
    trail = Trail(*(getattr(crossing, name) for name in Trail.__struct_fields__))
    return crossing.extra | {TRAIL_KEY: msgspec.json.decode(msgspec.json.encode(trail))}
