"""The instants that a cron expression or a repeated length of time marks. All are in UTC."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from headwater.model.timetables import Span
from headwater.rules.zones import instant_of, instants_of, offsets_near, zone_of

DAWN = datetime(10, 1, 1, tzinfo=UTC)
"""Stands for "no earlier instant". Like `NEVER`, it leaves room for date arithmetic."""
NEVER = datetime(9900, 1, 1, tzinfo=UTC)
"""Stands for "no later instant"."""

CRON_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)
_SECOND = timedelta(seconds=1)
_RANDOM_FIELD = re.compile(r"(^|[\s,])r($|[\s,(/])", re.IGNORECASE)


class Grid(ABC):
    @abstractmethod
    def after(self, moment: datetime) -> datetime: ...

    @abstractmethod
    def before(self, moment: datetime) -> datetime: ...

    @abstractmethod
    def at_or_after(self, moment: datetime) -> datetime: ...

    @abstractmethod
    def at_or_before(self, moment: datetime) -> datetime: ...

    @abstractmethod
    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        """The start of the latest interval that has ended, or of the first one from `earliest`."""


class CronGrid(Grid):
    """The instants of one or more expressions, read as wall times in a zone."""

    def __init__(self, expressions: Sequence[str], zone: str) -> None:
        self._crons = [_Cron(expression, zone) for expression in expressions]

    def after(self, moment: datetime) -> datetime:
        return min(cron.after(moment) for cron in self._crons)

    def before(self, moment: datetime) -> datetime:
        return max(cron.before(moment) for cron in self._crons)

    def at_or_after(self, moment: datetime) -> datetime:
        return self.after(max(moment, DAWN) - _INSTANT)

    def at_or_before(self, moment: datetime) -> datetime:
        return self.before(min(moment, NEVER) + _INSTANT)

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        end = self.at_or_before(now)
        start = self.before(end)
        if start == DAWN:
            start = self.after(now) if end == DAWN else end
        return self.at_or_after(earliest) if earliest and earliest > start else start


class DeltaGrid(Grid):
    """Steps of one length. It has no instants of its own: it starts wherever it is put."""

    def __init__(self, delta: Span) -> None:
        self._delta = delta

    def after(self, moment: datetime) -> datetime:
        following = later_by(moment, self._delta)
        return following if following > moment else NEVER

    def before(self, moment: datetime) -> datetime:
        return earlier_by(moment, self._delta)

    def at_or_after(self, moment: datetime) -> datetime:
        return moment

    def at_or_before(self, moment: datetime) -> datetime:
        return moment

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        if self._delta.months or self._delta.exact <= timedelta():
            end = earliest or now
            while (following := self.after(end)) <= now:
                end = following
        else:
            # Counting from the epoch keeps the answer still when `start_date` moves at each load.
            end = now - (now - _EPOCH) % self._delta.exact
        return max(self.before(end), earliest or DAWN)


def later_by(moment: datetime, span: Span) -> datetime:
    try:
        return min(moment + _delta_of(span), NEVER)
    except (OverflowError, ValueError):
        return NEVER


def earlier_by(moment: datetime, span: Span) -> datetime:
    try:
        return max(moment - _delta_of(span), DAWN)
    except (OverflowError, ValueError):
        return DAWN


def _delta_of(span: Span) -> Any:
    if not (span.months or span.settings or span.weekday):
        return span.exact
    from dateutil.relativedelta import relativedelta, weekday

    settings: dict[str, Any] = dict(span.settings)
    day = weekday(*span.weekday) if span.weekday else None
    return relativedelta(months=span.months, weekday=day, **settings) + span.exact


def check_cron(expression: str) -> None:
    """Raise `ValueError`, saying what is wrong, unless this is a cron expression."""
    from croniter import croniter

    try:
        if _RANDOM_FIELD.search(expression):
            raise ValueError("a random field (R) would name other times at every reading")
        croniter(expression)
    except (ValueError, KeyError, IndexError) as error:
        raise ValueError(
            f"{expression!r} is not a cron expression: {str(error).rstrip('.')}. Write minute, "
            "hour, day, month and weekday, as in '30 6 * * mon-fri', or a preset such as '@daily'."
        ) from None


class _Cron:
    """One expression. croniter sees only naive times: given a zone, it fires twice in autumn.

    An expression for every hour follows the real clock: it fires in both of a repeated hour's
    passes and not in a skipped one. Any other fires on the second pass, and makes up for a
    skipped hour once.
    """

    def __init__(self, expression: str, zone: str) -> None:
        from croniter import croniter

        self._matcher = croniter(expression, _EPOCH.replace(tzinfo=None))
        self._zone = zone_of(zone)
        self._every_hour = self._matcher.expanded[1] == ["*"]

    def after(self, moment: datetime) -> datetime:
        if moment >= NEVER:
            return NEVER
        moment, best = max(moment, DAWN), NEVER
        start = _wall(moment, offsets_near(moment, self._zone)[0]).replace(microsecond=0)
        for wall in self._matches(start, forward=True):
            best = min([best, *(i for i in self._instants(wall) if i > moment)])
            # Close to a clock change, a later wall time can be an earlier instant.
            if wall >= _wall(best, offsets_near(best, self._zone)[1]):
                break
        return best

    def before(self, moment: datetime) -> datetime:
        if moment <= DAWN:
            return DAWN
        moment, best = min(moment, NEVER), DAWN
        start = _wall(moment - _INSTANT, offsets_near(moment, self._zone)[1])
        for wall in self._matches(start.replace(microsecond=0) + _SECOND, forward=False):
            best = max([best, *(i for i in self._instants(wall) if i < moment)])
            if wall <= _wall(best, offsets_near(best, self._zone)[0]):
                break
        return best

    def _instants(self, wall: datetime) -> tuple[datetime, ...]:
        instants = instants_of(wall, self._zone)
        if self._every_hour:
            return instants
        if instants:
            return instants[-1:]
        previous = next(self._matches(wall, forward=False), None)
        if previous and previous.date() == wall.date() and not instants_of(previous, self._zone):
            return ()
        return (instant_of(wall, self._zone),)

    def _matches(self, wall: datetime, *, forward: bool) -> Iterator[datetime]:
        from croniter import CroniterBadDateError

        step = self._matcher.get_next if forward else self._matcher.get_prev
        try:
            while True:
                wall = step(datetime, wall)
                yield wall
        except (CroniterBadDateError, OverflowError):
            return


def _wall(moment: datetime, offset: timedelta) -> datetime:
    return (moment + offset).replace(tzinfo=None)
