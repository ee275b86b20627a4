"""Reading the values that options take, whether Python or TOML gave them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from headwater.model.errors import InvalidError
from headwater.model.options import CronTime
from headwater.rules.grids import CRON_PRESETS, NEVER, CronGrid, check_cron
from headwater.rules.suggestions import did_you_mean

_LONGEST = timedelta(days=36_500)
_UNITS = {
    "ms milliseconds millisecond": timedelta(milliseconds=1),
    "s sec secs second seconds": timedelta(seconds=1),
    "m min mins minute minutes": timedelta(minutes=1),
    "h hr hrs hour hours": timedelta(hours=1),
    "d day days": timedelta(days=1),
    "w week weeks": timedelta(weeks=1),
}
_LENGTHS = {name: length for names, length in _UNITS.items() for name in names.split()}
_PART = re.compile(r"([0-9]{1,8}(?:\.[0-9]+)?)\s*([A-Za-z]+)\s*")
_DURATION = re.compile(rf"([+-]?)((?:{_PART.pattern})+)")
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_LIKE = 'Write it like "90s", "12h", "1h30m" or "2d".'
_LEAP_YEAR = datetime(2000, 1, 1, tzinfo=UTC)


def check_keys(given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            fix = did_you_mean(key, known, otherwise=f"The options are {', '.join(known)}.")
            raise InvalidError(f"{key!r} is not an option.{fix}")


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Puts `subject` in front of an error, which then says where the fault is."""
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{subject}: {error}") from None


def read_offset(value: object) -> timedelta:
    """A duration that may be zero or negative."""
    if isinstance(value, timedelta):
        # pendulum's subclass cannot be encoded.
        length = timedelta(seconds=value.total_seconds())
    elif isinstance(value, str) and (found := _DURATION.fullmatch(value.strip())):
        seconds = sum(float(n) * _unit(u).total_seconds() for n, u in _PART.findall(found[2]))
        seconds = min(seconds, 2 * _LONGEST.total_seconds())
        length = timedelta(seconds=-seconds if found[1] == "-" else seconds)
    else:
        raise InvalidError(f"{value!r} is not a duration with a unit. {_LIKE}")
    if abs(length) > _LONGEST:
        raise InvalidError(f"{value!r} is longer than 100 years. {_LIKE}")
    return length


def _unit(name: str) -> timedelta:
    if name == "M":
        raise InvalidError("'M' could be minutes or months. Write 'm' for minutes, or use days.")
    if name.lower() not in _LENGTHS:
        raise InvalidError(f"{name!r} is not a unit of time. The units are ms, s, m, h, d and w.")
    return _LENGTHS[name.lower()]


def read_duration(value: object) -> timedelta:
    length = read_offset(value)
    if length <= timedelta():
        raise InvalidError(f"{value!r} must be longer than zero. {_LIKE}")
    return length


def write_duration(length: timedelta) -> str:
    """As `read_offset` reads it, such as `1h30m`."""
    rest, text = abs(length), "-" if length < timedelta() else ""
    for unit in ("d", "h", "m"):
        count, rest = divmod(rest, _LENGTHS[unit])
        text += f"{count}{unit}" if count else ""
    seconds = f"{rest.total_seconds():.6f}".rstrip("0").removesuffix(".")
    return f"{text}{seconds}s" if rest or not length else text


def plain_cron(expression: str) -> str:
    text = " ".join(expression.lower().split())
    return CRON_PRESETS.get(text, text)


def read_deadline(value: object) -> timedelta | CronTime:
    """A duration, a cron expression, or a time of every day such as `06:30`. The zone is UTC."""
    if not isinstance(value, str) or _DURATION.fullmatch(value.strip()):
        return read_duration(value)
    expression = plain_cron(value)
    if clock := _TIME_OF_DAY.fullmatch(expression):
        return CronTime(f"{int(clock[2])} {int(clock[1])} * * *")
    if " " not in expression:
        otherwise = 'Write it like "2h", "06:30" or "30 6 * * mon-fri".'
        fix = did_you_mean(expression, CRON_PRESETS, otherwise=otherwise)
        raise InvalidError(f"{value!r} is neither a duration nor a cron time.{fix}")
    try:
        check_cron(expression)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    if CronGrid([expression], "UTC").after(_LEAP_YEAR) >= NEVER:
        raise InvalidError(f"no date matches {value!r}. Correct the day or the month.")
    return CronTime(expression)


def read_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidError(f"{value!r} must be true or false, without quotes.")
    return value


def read_count(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**31:
        raise InvalidError(f"{value!r} must be a whole number, 1 or more.")
    return int(value)


def read_choice(value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        fix = did_you_mean(str(value), choices)
        raise InvalidError(f"{value!r} must be {' or '.join(map(repr, choices))}.{fix}")
    return str.__str__(value)
