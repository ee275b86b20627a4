"""The day that a run's data is for. It is given or inherited, and never guessed."""

from collections.abc import Iterable
from datetime import date, datetime

from headwater.model.definitions import Schedule
from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.model.states import RunType
from headwater.rules.zones import zone_of

_STARTED_BY_EVENTS = (RunType.ASSET_TRIGGERED, RunType.DATASET_TRIGGERED)


def inherited_dates(events: Iterable[Event]) -> tuple[date, ...]:
    return tuple(sorted({event.data_date for event in events if event.data_date is not None}))


def data_dates_of(run: Run, schedule: Schedule) -> tuple[date, ...]:
    """Those that it inherited, else its own date. The time of an event says nothing of its data."""
    if run.data_dates:
        return run.data_dates
    moment = run.partition_date or (
        None if run.run_type in _STARTED_BY_EVENTS else run.logical_date
    )
    return () if moment is None else (local_day(moment, schedule),)


def local_day(moment: datetime, schedule: Schedule) -> date:
    local = moment.astimezone(zone_of(schedule.zone)).replace(tzinfo=None)
    return (local + schedule.data_date_offset).date()
