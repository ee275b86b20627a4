"""The kinds of value that options take."""

import re
from datetime import UTC, datetime
from typing import Any

import click

from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_CONF_BYTES
from headwater.rules.payloads import checked_object, parse_json


class Moment(click.ParamType):  # type: ignore[type-arg]
    name = "date"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        from headwater.rules.dates import read_moment

        try:
            return read_moment(value, datetime.now(UTC))
        except InvalidError as error:
            self.fail(str(error), param, ctx)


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


MOMENT = Moment()
JSON_OBJECT = JsonObject()
PATTERN = Pattern()
COUNT = click.IntRange(1, 2**31 - 1)
