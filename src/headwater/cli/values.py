"""The kinds of value that options take."""

import re
from typing import Any

import click

from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_CONF_BYTES
from headwater.rules.payloads import checked_object, parse_json


class WrittenDate(str):
    """A date as typed. `invoked` reads it once the project's time zone is known."""


class WrittenDay(str):
    """Likewise, for a day without a time."""


class Day(click.ParamType):  # type: ignore[type-arg]
    name = "date"

    def convert(self, value: Any, param: Any, ctx: Any) -> WrittenDay:
        return WrittenDay(value)


class Moment(click.ParamType):  # type: ignore[type-arg]
    name = "date"

    def convert(self, value: Any, param: Any, ctx: Any) -> WrittenDate:
        return WrittenDate(value)


class JsonObject(click.ParamType):  # type: ignore[type-arg]
    name = "json"

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, Any]:
        try:
            return checked_object(parse_json(value, "It"), "It", MAX_CONF_BYTES)
        except InvalidError as error:
            self.fail(str(error), param, ctx)


class Pattern(click.ParamType):  # type: ignore[type-arg]
    name = "regex"

    def convert(self, value: Any, param: Any, ctx: Any) -> re.Pattern[str]:
        try:
            return re.compile(value)
        except re.error as error:
            self.fail(f"{value!r} is not a regular expression: {error}.", param, ctx)


PATTERN = Pattern()
MOMENT = Moment()
DAY = Day()
JSON_OBJECT = JsonObject()
COUNT = click.IntRange(1, 2**31 - 1)


def either(one: str | None, other: str | None, what: str) -> str | None:
    """For a value that Airflow's generations spell in two ways."""
    if one is not None and other is not None:
        raise click.UsageError(f"Give {what} only once.")
    return other if one is None else one
