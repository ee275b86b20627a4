"""Whether an event is kept for a DAG that listens to its asset."""

from headwater.model.definitions import Schedule
from headwater.model.events import Event

PAUSED = "the DAG was paused"
NO_LONGER_LISTENING = "the DAG no longer listens to this asset"
REMOVED = "the DAG was removed"


def refusal(schedule: Schedule, paused: bool, event: Event) -> str | None:
    """Why the delivery is dropped at once, or None if it is pending."""
    if paused and not schedule.catchup_events:
        return PAUSED
    if schedule.partitioning is not None and event.partition_key is None:
        return "the DAG runs by partition, and the event has no partition key"
    if schedule.partitioning is None and event.partition_key is not None:
        return "the event is for one partition, and the DAG does not run by partition"
    if schedule.dated and schedule.end_date is not None and event.timestamp > schedule.end_date:
        return "it came after the DAG's end_date"
    return None
