"""Reading what was typed into a form, and a DAG's params as the fields of one."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal

from headwater.model.base import Record
from headwater.model.definitions import ParamDefinition
from headwater.model.errors import InvalidError
from headwater.rules.dates import read_day, read_moment
from headwater.rules.payloads import parse_json

Fields = Mapping[str, str]

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_MAX_WHOLE = 2**31 - 1


class ParamField(Record, frozen=True):
    param: ParamDefinition
    kind: Literal["choice", "text", "lines", "number", "json"]
    initial: str
    choices: tuple[tuple[str, str], ...] = ()
    """Each is a value as JSON, and its label."""
    nullable: bool = False

    @property
    def name(self) -> str:
        return f"param.{self.param.name}"


def text(fields: Fields, name: str) -> str | None:
    return fields.get(name, "").strip() or None


def lines(fields: Fields, name: str) -> str:
    """As typed, though a browser sends each line end as CR LF."""
    return fields.get(name, "").replace("\r\n", "\n")


def whole(fields: Fields, name: str, what: str, least: int = 0) -> int | None:
    if (given := text(fields, name)) is None:
        return None
    try:
        if least <= int(given) <= _MAX_WHOLE:
            return int(given)
    except ValueError:
        pass
    raise InvalidError(f"{what} must be a whole number from {least} to {_MAX_WHOLE:,}.")


def moment(fields: Fields, name: str, now: datetime) -> datetime | None:
    given = text(fields, name)
    return None if given is None else read_moment(given, now)


def day(fields: Fields, name: str) -> date | None:
    given = text(fields, name)
    return None if given is None else read_day(given)


def json_object(fields: Fields, name: str, what: str) -> dict[str, Any]:
    value = parse_json(text(fields, name) or "{}", what)
    if not isinstance(value, dict):
        raise InvalidError(f'{what} must be a JSON object, such as {{"key": 1}}.')
    return value


def param_field(param: ParamDefinition) -> ParamField:
    declared = param.schema.get("type") or _JSON_TYPES.get(type(param.default), "any")
    types = {str(each) for each in (declared if isinstance(declared, list) else [declared])}
    nullable, kinds = "null" in types, types - {"null"}
    encoded = json.dumps(param.default, ensure_ascii=False) if param.has_default else ""
    options = param.schema.get("enum")
    if not isinstance(options, list) and kinds == {"boolean"}:
        options = [True, False, *([None] if nullable else [])]
    if isinstance(options, list):
        return ParamField(param, "choice", encoded, _choices(param, options, encoded))
    if kinds == {"string"} and isinstance(param.default, str | None):
        initial = param.default or ""
        is_long = "\n" in initial or param.schema.get("format") == "multiline"
        return ParamField(param, "lines" if is_long else "text", initial, nullable=nullable)
    if kinds and kinds <= {"integer", "number"}:
        return ParamField(param, "number", "" if param.default is None else encoded)
    return ParamField(param, "json", encoded)


def _choices(
    param: ParamDefinition, options: Sequence[Any], initial: str
) -> tuple[tuple[str, str], ...]:
    shown = param.schema.get("values_display")
    labels = shown if isinstance(shown, dict) else {}
    found = {
        json.dumps(each, ensure_ascii=False): str(labels.get(str(each), each)) for each in options
    }
    return tuple(({initial: initial} | found if initial not in found else found).items())


def conf_from(fields: Fields, params: Sequence[ParamDefinition]) -> dict[str, Any]:
    """The params that were changed, with the free-form conf laid over them."""
    conf = {}
    for field in map(param_field, params):
        given = lines(fields, field.name)
        if field.name not in fields or given == field.initial:
            continue
        if field.kind in ("text", "lines"):
            conf[field.param.name] = None if field.nullable and not given else given
        else:
            conf[field.param.name] = parse_json(given or "null", f"Param {field.param.name!r}")
    return conf | json_object(fields, "conf", "The conf")
