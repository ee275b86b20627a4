"""Reading the flags of `simulate` into cues and outside events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from headwater.app.simulation import Simulation
from headwater.model.assets import ByUri
from headwater.model.cues import Cue
from headwater.model.errors import InvalidError
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome
from headwater.operations.lookup import require_asset
from headwater.rules.dates import read_day, read_moment
from headwater.rules.grids import CronGrid, check_cron
from headwater.rules.option_values import read_duration

_LONGEST = timedelta(days=3660)
_MAX_EVENTS = 1_000_000


@dataclass(frozen=True)
class Script:
    task_time: timedelta
    cues: list[Cue]
    events: list[tuple[datetime, str, date | None]]

    def play(self, simulation: Simulation, end: datetime) -> None:
        """Up to the end, but not what is due at that very moment."""
        for cue in self.cues:
            simulation.stage.add_cue(cue)
        with simulation.database.read() as tx:
            uris = {name: require_asset(tx, name).uri for name in {e[1] for e in self.events}}
        for moment, name, day in sorted(self.events, key=lambda event: event[0]):
            simulation.advance_to(moment)
            simulation.post(NewEvent(ByUri(uris[name]), data_date=day))
        simulation.advance_to(end - timedelta.resolution)


def read_end(start: datetime, end: datetime | None, span: str | None) -> datetime:
    if end is not None and span is not None:
        raise InvalidError("Give --to or --for, not both.")
    length = _duration("--for", span or "7d") if end is None else end - start
    if not timedelta() < length <= _LONGEST:
        raise InvalidError("A simulation must end after it starts, and within ten years.")
    return start + length


def read_script(
    now: datetime,
    start: datetime,
    end: datetime,
    *,
    task_time: str,
    delays: Sequence[tuple[str, str]],
    fails: Sequence[str],
    flakes: Sequence[str],
    skips: Sequence[str],
    events: Sequence[tuple[str, str]],
    dated_events: Sequence[tuple[str, str, str]],
) -> Script:
    cues = [
        *(replace(_cue(who, now), takes=_duration("--delay", text)) for who, text in delays),
        *(replace(_cue(who, now), outcome=Outcome.SKIPPED) for who in skips),
        *(replace(_cue(who, now), outcome=Outcome.FAILED, tries=1) for who in flakes),
        *(replace(_cue(who, now), outcome=Outcome.FAILED) for who in fails),
    ]
    outside = [
        (moment, uri, None if day is None else _data_date(day, moment, now))
        for uri, when, day in (*((uri, when, None) for uri, when in events), *dated_events)
        for moment in _moments(when, now, start, end)
    ]
    # A cue for one day outweighs one for all days.
    cues.sort(key=lambda cue: cue.on is not None)
    return Script(_duration("--task-time", task_time), cues, outside)


def _duration(flag: str, text: str) -> timedelta:
    try:
        return read_duration(text)
    except (ValueError, InvalidError) as error:
        raise InvalidError(f"{flag}: {error}") from None


def _cue(who: str, now: datetime) -> Cue:
    pattern, _, day = who.partition("@")
    return Cue(pattern, _day(day, now) if day else None)


def _day(text: str, now: datetime) -> date:
    return read_day(text, now.date())


def _data_date(text: str, moment: datetime, now: datetime) -> date:
    if text.lstrip("+-").isdecimal() and len(text) < 5:
        return moment.astimezone(now.tzinfo).date() + timedelta(days=int(text))
    return _day(text, now)


def _moments(when: str, now: datetime, start: datetime, end: datetime) -> Iterator[datetime]:
    if not when.startswith("@") and ("*" not in when and len(when.split()) < 5):
        moment = read_moment(when, now)
        if not start <= moment < end:
            raise InvalidError(f"The event at {when} is outside the time that is simulated.")
        yield moment
        return
    try:
        check_cron(when)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    # The expression is read on the project's wall clock.
    grid = CronGrid([when], "UTC")
    wall = start.astimezone(now.tzinfo).replace(tzinfo=start.tzinfo) - timedelta.resolution
    for _ in range(_MAX_EVENTS):
        wall = grid.after(wall)
        if wall.year > end.year or wall.replace(tzinfo=now.tzinfo) >= end:
            return
        yield wall.replace(tzinfo=now.tzinfo).astimezone(start.tzinfo)
    raise InvalidError(f"{when!r} gives more than {_MAX_EVENTS:,} events.")
