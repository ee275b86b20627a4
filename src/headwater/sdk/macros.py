"""What templates find under `macros`, and the date filters."""

import importlib
import json
import time
import uuid
from collections.abc import Callable
from datetime import date, datetime, timedelta
from random import random
from typing import Any

__all__ = [
    "datetime",
    "datetime_diff_for_humans",
    "ds_add",
    "ds_format",
    "ds_format_locale",
    "json",
    "random",
    "time",
    "timedelta",
    "uuid",
]


def __getattr__(name: str) -> Any:
    """The slower modules, and plugins' macros, are imported when a template first asks."""
    if name == "dateutil":
        for part in ("parser", "relativedelta", "rrule", "tz"):
            importlib.import_module(f"dateutil.{part}")
    if name in ("dateutil", "yaml"):
        return importlib.import_module(name)
    from headwater.sdk.plugins import plugin_macros

    found = None if name.startswith("_") else plugin_macros(name)
    if found is None:
        raise AttributeError(f"There is no macro '{name}'.")
    return found


def ds_add(ds: str, days: int) -> str:
    """The day `days` after `ds`, both as YYYY-MM-DD."""
    if not days:
        return str(ds)
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days=days)).strftime("%Y-%m-%d")


def ds_format(ds: str, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: str, input_format: str, output_format: str, locale: Any = None) -> str:
    """Like `ds_format`, with the output in Babel's pattern language."""
    try:
        dates = importlib.import_module("babel.dates")
    except ImportError:
        raise ImportError("macros.ds_format_locale needs Babel: pip install babel") from None
    moment = datetime.strptime(str(ds), input_format)
    chosen = locale or dates.LC_TIME or "en_US"
    return str(dates.format_datetime(moment, format=output_format, locale=chosen))


def datetime_diff_for_humans(dt: Any, since: Any = None) -> str:
    import pendulum

    other = None if since is None else pendulum.instance(since)
    return str(pendulum.instance(dt).diff_for_humans(other))


def _filter(write: Callable[[Any], str]) -> Callable[[date | None], str | None]:
    return lambda value: None if value is None else write(value)


ds_filter = _filter(lambda value: value.strftime("%Y-%m-%d"))
ds_nodash_filter = _filter(lambda value: value.strftime("%Y%m%d"))
ts_filter = _filter(lambda value: value.isoformat())
ts_nodash_filter = _filter(lambda value: value.strftime("%Y%m%dT%H%M%S"))
ts_nodash_with_tz_filter = _filter(
    lambda value: value.isoformat().replace("-", "").replace(":", "")
)

FILTERS = {
    "ds": ds_filter,
    "ds_nodash": ds_nodash_filter,
    "ts": ts_filter,
    "ts_nodash": ts_nodash_filter,
    "ts_nodash_with_tz": ts_nodash_with_tz_filter,
}
