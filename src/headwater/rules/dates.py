"""Reads a date or a time as people write it, and refuses one that could mean two things."""

import calendar
import re
from datetime import date, datetime, time, timedelta
from functools import partial

from dateutil import parser

from headwater.model.base import utc
from headwater.model.errors import InvalidError

_FIX = "Write it like 2024-03-01, or 2024-03-01T06:30+01:00."
_LONGEST_DAY_CHARS = 100
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})[./ -](\d{1,2})[./ -](\d{4})\b")
_NAMED_ZONE = re.compile(r"(?<![A-Za-z])(?!(?:UTC|GMT)\b(?![+-]))(?:[A-Z]{1,4}T|UTC)(?![A-Za-z\d])")
_MONTHS = {name.upper() for name in calendar.month_abbr} | {"SEPT", "SAT"}


def read_moment(text: str, now: datetime) -> datetime:
    """In UTC. A time with no offset is read in the zone of `now`."""
    text = text.strip()
    if text.lower() == "now":
        return utc(now)
    if (days := _DAYS_FROM_TODAY.get(text.lower())) is not None:
        return utc(datetime.combine(now.date() + timedelta(days=days), time(), now.tzinfo))
    try:
        value = _parse(text)
        return utc(value if value.tzinfo else value.replace(tzinfo=now.tzinfo))
    except (ValueError, ArithmeticError):
        raise InvalidError(f"{text!r} is not a date. {_FIX}") from None


def read_day(text: str, today: date | None = None) -> date:
    """The day as it is written, whatever the offset. Words such as `yesterday` need `today`."""
    text = text.strip()
    if today is not None and text.lower() in _DAYS_FROM_TODAY:
        return today + timedelta(days=_DAYS_FROM_TODAY[text.lower()])
    try:
        if len(text) <= _LONGEST_DAY_CHARS:
            return _parse(text).date()
    except (ValueError, ArithmeticError):
        pass
    raise InvalidError(f"{text!r:.80} is not a date. Write it like 2024-03-01.")


def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        _refuse_if_ambiguous(text)
    # A part that the text lacks is taken from the default, so two defaults then disagree.
    defaults = (datetime(2001, 1, 1), datetime(2003, 3, 3))
    zones = partial(_offset_seconds, text)
    first, second = (parser.parse(text, default=each, tzinfos=zones) for each in defaults)
    if first != second or f"{first.year}" not in text:
        raise InvalidError(f"{text!r} needs a four-digit year, a month and a day. {_FIX}")
    if (ordered := re.match(r"\d{4}\D(\d{1,2})\D", text)) and int(ordered[1]) != first.month:
        raise ValueError(text)
    return first


def _refuse_if_ambiguous(text: str) -> None:
    if match := _YEAR_LAST.search(text):
        one, other, year = (int(each) for each in match.groups())
        if one != other and 0 < one <= 12 and 0 < other <= 12:
            raise InvalidError(
                f"{text!r} could be {year}-{other:02}-{one:02} or {year}-{one:02}-{other:02}. "
                "Write the one that you mean."
            )
    for zone in _NAMED_ZONE.findall(text):
        if zone not in _MONTHS:
            raise _unclear_zone(text)


def _offset_seconds(text: str, name: str | None, offset: int | None) -> int | None:
    """dateutil would drop a zone's name that it does not know."""
    if name and offset is None:
        raise _unclear_zone(text)
    return offset


def _unclear_zone(text: str) -> InvalidError:
    return InvalidError(f"In {text!r} the time zone could mean several offsets. {_FIX}")
