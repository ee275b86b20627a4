"""Triggers that wait for a moment. The scheduler's own timers stand in for them."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from headwater.model.base import utc
from headwater.model.waits import TimeWait, Wait
from headwater.sdk import timezone
from headwater.sdk.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent

_LONGEST_SLEEP_SECONDS = 60.0
"""A sleep does not follow the wall clock through a suspend or a correction."""


class DateTimeTrigger(BaseTrigger):
    """Fires at `moment`, with the moment as its payload."""

    def __init__(
        self,
        moment: datetime | None = None,
        *,
        target_time: datetime | str | None = None,
        end_from_trigger: bool = False,
    ) -> None:
        super().__init__()
        if moment is None and target_time is not None:
            moment = as_moment(target_time, "target_time")
        elif target_time is not None or not isinstance(moment, datetime):
            raise TypeError("DateTimeTrigger takes one of `moment`, a datetime, and `target_time`.")
        if moment.tzinfo is None:
            raise ValueError(f"The moment of a DateTimeTrigger, {moment}, needs a time zone.")
        self.moment = timezone.convert_to_utc(moment)
        self.end_from_trigger = end_from_trigger

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"moment": self.moment, "end_from_trigger": self.end_from_trigger}
        return f"{__name__}.DateTimeTrigger", arguments

    def native_wait(self) -> Wait | None:
        return TimeWait(utc(self.moment)) if type(self).run is DateTimeTrigger.run else None

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        while (left_seconds := seconds_until(self.moment)) > 0:
            await asyncio.sleep(min(left_seconds, _LONGEST_SLEEP_SECONDS))
        yield TaskSuccessEvent() if self.end_from_trigger else TriggerEvent(self.moment)


class TimeDeltaTrigger(DateTimeTrigger):
    """Fires `delta` after it was made."""

    def __init__(self, delta: timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(timezone.utcnow() + delta, end_from_trigger=end_from_trigger)


def seconds_until(moment: datetime) -> float:
    return moment.timestamp() - timezone.utcnow().timestamp()


def as_moment(value: object, argument: str) -> datetime:
    """A datetime, or text that states one. Without a zone it is in the project's."""
    if isinstance(value, datetime):
        return timezone.coerce_datetime(value)
    if not isinstance(value, str):
        raise TypeError(f"{argument} is {value!r}. Give a datetime, or text that states one.")
    try:
        return timezone.parse(value)
    except ValueError:
        raise ValueError(
            f"{argument} is {value!r}, which is not a date. Write it as 2024-03-01T06:00:00+00:00."
        ) from None
