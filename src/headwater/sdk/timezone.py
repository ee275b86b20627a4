"""Aware dates, in UTC or in the project's default time zone."""

import datetime as dt
from typing import Any, overload

import pendulum
from pendulum import DateTime, FixedTimezone, Timezone
from pendulum.tz.local_timezone import get_local_timezone

from headwater.rules import dialects
from headwater.rules.grids import CRON_PRESETS
from headwater.sdk import channel

Zone = Timezone | FixedTimezone

utc = pendulum.UTC
cron_presets = CRON_PRESETS


def parse_timezone(name: str | int) -> Zone:
    """From an IANA name, an offset such as `+05:30`, or seconds east of UTC."""
    if isinstance(name, int):
        return FixedTimezone(name)
    try:
        if name[:1] in ("+", "-"):
            offset = dt.datetime.strptime(name, "%z").utcoffset() or dt.timedelta()
            return FixedTimezone(int(offset.total_seconds()))
        return pendulum.timezone(name)
    except (ValueError, OSError):
        raise ValueError(
            f"The time zone {name!r} is not known. Use an IANA name such as 'Europe/Paris'."
        ) from None


def local_timezone() -> Zone:
    return get_local_timezone()


def default_timezone() -> Zone:
    """The zone of naive dates: `[core] default_timezone`, or UTC."""
    connected = channel.connected()
    name = dialects.default_timezone(connected.settings.airflow_config if connected else {})
    return local_timezone() if name == "system" else parse_timezone(name)


def as_zone(zone: str | int | dt.tzinfo | None) -> Zone:
    """Any library's time zone as pendulum's. None is the default zone."""
    if zone is None:
        return default_timezone()
    if isinstance(zone, Timezone | FixedTimezone):
        return zone
    if isinstance(zone, str | int):
        return parse_timezone(zone)
    if not isinstance(zone, dt.tzinfo):
        raise TypeError(f"{zone!r} is not a time zone. Use a name such as 'Europe/Paris'.")
    if name := _iana_name(zone):
        return parse_timezone(name)
    if (offset := zone.utcoffset(None)) is not None:
        return FixedTimezone(int(offset.total_seconds())) if offset else utc
    if type(zone).__name__ == "tzlocal":
        return local_timezone()
    raise ValueError(f"The time zone {zone!r} has no IANA name. Use one such as 'Europe/Paris'.")


def _iana_name(zone: dt.tzinfo) -> str | None:
    """zoneinfo calls it `key` and pytz `zone`; dateutil only remembers the file that it read."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    name = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]
    return local_timezone().name if name == "/etc/localtime" else name or None


def zone_name(zone: str | int | dt.tzinfo | None) -> str:
    """The text by which definitions hold a zone."""
    resolved = as_zone(zone)
    if isinstance(resolved, Timezone):
        return resolved.name
    minutes = abs(resolved.offset) // 60
    sign = "-" if resolved.offset < 0 else "+"
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}" if minutes else "UTC"


def is_localized(value: dt.datetime) -> bool:
    return value.utcoffset() is not None


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def utc_epoch() -> dt.datetime:
    return dt.datetime(1970, 1, 1, tzinfo=utc)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    """`datetime.datetime`, in the default zone unless `tzinfo` is given."""
    return dt.datetime(*args, **{"tzinfo": default_timezone(), **kwargs})


def days_ago(
    n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0
) -> dt.datetime:
    today = dt.datetime.combine(utcnow().date(), dt.time(hour, minute, second, microsecond), utc)
    return today - dt.timedelta(days=n)


@overload
def make_aware(value: None, timezone: dt.tzinfo | None = None) -> None: ...
@overload
def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime: ...
def make_aware(value: dt.datetime | None, timezone: dt.tzinfo | None = None) -> dt.datetime | None:
    """A wall time that is skipped or repeated by a clock change is read as the later one."""
    if value is None:
        return None
    if is_localized(value):
        raise ValueError(f"make_aware needs a naive datetime, and {value} has a time zone.")
    return as_zone(timezone).convert(value.replace(fold=1))


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"make_naive needs an aware datetime, and {value} has no time zone.")
    local = value.astimezone(timezone or default_timezone())
    return dt.datetime.combine(local.date(), local.time()).replace(fold=0)


@overload
def coerce_datetime(v: None, tz: dt.tzinfo | None = None) -> None: ...
@overload
def coerce_datetime(v: dt.datetime, tz: dt.tzinfo | None = None) -> DateTime: ...
def coerce_datetime(v: dt.datetime | None, tz: dt.tzinfo | None = None) -> DateTime | None:
    """As an aware pendulum date. Only a naive one is put in `tz`."""
    if v is None:
        return None
    aware = v if v.tzinfo else make_aware(v, tz)
    if isinstance(aware, DateTime):
        return aware
    local = aware.astimezone(as_zone(aware.tzinfo))
    return DateTime(*local.timetuple()[:6], local.microsecond, local.tzinfo, fold=local.fold)


@overload
def convert_to_utc(value: None) -> None: ...
@overload
def convert_to_utc(value: dt.datetime) -> DateTime: ...
def convert_to_utc(value: dt.datetime | None) -> DateTime | None:
    if value is None:
        return None
    aware = value if is_localized(value) else make_aware(value)
    return coerce_datetime(aware.astimezone(utc))


def parse(
    string: str, timezone: str | dt.tzinfo | None = None, *, strict: bool = False
) -> DateTime:
    parsed = pendulum.parse(string, tz=as_zone(timezone), strict=strict)
    if not isinstance(parsed, DateTime):
        raise ValueError(f"{string!r} is not a date and time.")
    return parsed


def from_timestamp(timestamp: float, tz: str | dt.tzinfo = utc) -> DateTime:
    zone = local_timezone() if tz == "local" else as_zone(tz)
    return pendulum.from_timestamp(timestamp).in_timezone(zone)


def td_format(td_object: dt.timedelta | float | None) -> str | None:
    """A length of time such as `1d:2h:3M:4s`, where a month (`m`) has 30 days."""
    if td_object is None:
        return None
    seconds = td_object.total_seconds() if isinstance(td_object, dt.timedelta) else td_object
    rest, parts = int(abs(seconds)), []
    day = 86_400
    for unit, size in {"y": 360 * day, "m": 30 * day, "d": day, "h": 3600, "M": 60, "s": 1}.items():
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    if not parts:
        return "<1s"
    return ("-" if seconds < 0 else "") + ":".join(parts)
