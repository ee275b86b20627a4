"""Between wall times in a zone and instants, across clock changes."""

from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_LONGEST_CLOCK_CHANGE = timedelta(hours=25)


def zone_of(name: str) -> tzinfo:
    """From an IANA name, or a fixed offset written like `+05:30`."""
    if name == "UTC":
        return UTC
    try:
        if name[:1] in ("+", "-"):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"The time zone {name!r} is not known. Use an IANA name such as 'Europe/Paris'."
        ) from None


def instants_of(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """When the zone's clocks show this time, in UTC: never if skipped, twice if repeated."""
    first, second = _reading(wall, zone, 0), _reading(wall, zone, 1)
    if first == second:
        return (first,)
    return (first, second) if first < second else ()


def instant_of(wall: datetime, zone: tzinfo) -> datetime:
    """A repeated time's second occurrence; a skipped time moved on by the size of the jump."""
    return max(_reading(wall, zone, 0), _reading(wall, zone, 1))


def offsets_near(moment: datetime, zone: tzinfo) -> tuple[timedelta, timedelta]:
    """The least and greatest offset from UTC. They differ only close to a clock change."""
    least, greatest = _offsets_within(moment, _LONGEST_CLOCK_CHANGE, zone)
    if least == greatest:
        return least, greatest
    return _offsets_within(moment, greatest - least, zone)


def _offsets_within(
    moment: datetime, reach: timedelta, zone: tzinfo
) -> tuple[timedelta, timedelta]:
    ends = (moment - reach, moment + reach)
    offsets = [end.astimezone(zone).utcoffset() or timedelta() for end in ends]
    return min(offsets), max(offsets)


def _reading(wall: datetime, zone: tzinfo, fold: int) -> datetime:
    return wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
