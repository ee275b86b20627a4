"""Whether an event is kept for a DAG that listens to its asset, and for which value."""

import json

from headwater.model.definitions import Schedule
from headwater.model.events import Event
from headwater.model.limits import MAX_PARTITION_KEY_CHARS
from headwater.model.options import DATA_DATE, EXTRA_PREFIX

PAUSED = "the DAG was paused"
UNCHANGED = "its version is the same as the last event's"
QUIET = "its run was a quiet one"
CASCADED = "a cascade re-runs the DAG's matching run instead"
CLEANED = "the run that took it has been removed by db clean"
NO_LONGER_LISTENING = "the DAG no longer listens to this asset"
REMOVED = "the DAG was removed"


def match_value(match: str, event: Event) -> str | None:
    """As text, so that a producer's 7 and a POST's "7" are one value."""
    if match == DATA_DATE:
        return event.data_date.isoformat() if event.data_date else None
    value = _entry(event.extra, match.removeprefix(EXTRA_PREFIX))
    if value is None or value == "":
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value, sort_keys=True)


def _entry(table: object, path: str) -> object:
    """`a.b` is the key of that name, or else `b` inside `a`."""
    if not isinstance(table, dict):
        return None
    outer, dot, inner = path.partition(".")
    return table.get(path) if path in table or not dot else _entry(table.get(outer), inner)


def unfit(schedule: Schedule, event: Event) -> str | None:
    """Why no run of the DAG could ever take the event, if none could."""
    if schedule.partitioning is not None and event.partition_key is None:
        return "the DAG runs by partition, and the event has no partition key"
    if schedule.partitioning is None and event.partition_key is not None:
        return "the event is for one partition, and the DAG does not run by partition"
    if (match := schedule.gathering.match) is not None:
        value = match_value(match, event)
        if value is None:
            return f"the DAG matches on {match}, and the event has none"
        if len(value) > MAX_PARTITION_KEY_CHARS:
            return f"its {match} is longer than {MAX_PARTITION_KEY_CHARS} characters"
    return None


def refusal(schedule: Schedule, paused: bool, event: Event, unchanged: bool = False) -> str | None:
    """Why the delivery is dropped at once, or None if it is pending."""
    if event.source_run is not None and event.source_run.quiet:
        return QUIET
    if not hears(schedule, paused):
        return PAUSED
    if schedule.dated and schedule.end_date is not None and event.timestamp > schedule.end_date:
        return "it came after the DAG's end_date"
    return unfit(schedule, event) or (UNCHANGED if unchanged else None)


def hears(schedule: Schedule, paused: bool) -> bool:
    return not paused or schedule.catchup_events or schedule.gathering.keep_on_pause
