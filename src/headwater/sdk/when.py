"""`When`: a schedule with options on how its events are gathered into runs."""

from datetime import timedelta
from typing import Literal, NoReturn

from headwater.model.options import DagOptions
from headwater.rules.dag_options import overlaid, read_dag_options
from headwater.rules.option_values import naming


class When:
    """Goes round assets, a list of them, or a timetable that waits for assets."""

    def __init__(
        self,
        schedule: object,
        *,
        match: str | None = None,
        expire_after: str | timedelta | None = None,
        batch: bool | None = None,
        debounce: str | timedelta | None = None,
        max_wait: str | timedelta | None = None,
        max_events: int | None = None,
        wait_until: str | timedelta | None = None,
        count_skips: bool | None = None,
        on_pause: Literal["drop", "keep"] | None = None,
        **others: object,
    ) -> None:
        given = {
            "match": match,
            "expire_after": expire_after,
            "batch": batch,
            "debounce": debounce,
            "max_wait": max_wait,
            "max_events": max_events,
            "wait_until": wait_until,
            "count_skips": count_skips,
            "on_pause": on_pause,
        }
        self.schedule: object = without_options(schedule)
        with naming("When"):
            self.options: DagOptions = overlaid(
                options_of(schedule), read_dag_options(given | others)
            )

    def _refuse_joining(self, _other: object) -> NoReturn:
        raise TypeError("When goes round the whole condition, as in When(a & b, match=...).")

    __and__ = __or__ = __rand__ = __ror__ = _refuse_joining

    def __repr__(self) -> str:
        return f"When({self.schedule!r})"


def without_options(schedule: object) -> object:
    return schedule.schedule if isinstance(schedule, When) else schedule


def options_of(schedule: object) -> DagOptions:
    """Of a `When`, or of a timetable that was given one as its assets."""
    if isinstance(schedule, When):
        return schedule.options
    return getattr(schedule, "when_options", DagOptions())
