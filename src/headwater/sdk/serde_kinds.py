"""The types beyond JSON's that a value may hold, and how each is taken apart and rebuilt."""

import base64
import collections
import dataclasses
import datetime as dt
import decimal
import enum
import importlib
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import pendulum

from headwater.sdk.classes import class_name, find_class


class Kind(NamedTuple):
    tag: str
    matches: Callable[[Any], bool]
    pack: Callable[[Any], Any]
    """To simpler values, which are encoded in their turn."""
    unpack: Callable[[Any], Any]


def _is(*classes: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, classes)


def _is_named(package: str, *names: str) -> Callable[[Any], bool]:
    """Match classes that are too slow, or too high in the SDK, to import here."""
    return lambda value: any(
        cls.__name__ in names and cls.__module__.startswith(package) for cls in type(value).__mro__
    )


def _pack_datetime(value: dt.datetime) -> list[str | None]:
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return [dt.datetime.isoformat(value), zone]


def _unpack_datetime(parts: list[Any]) -> dt.datetime:
    moment = dt.datetime.fromisoformat(parts[0])
    return moment.astimezone(zoneinfo.ZoneInfo(parts[1])) if parts[1] else moment


def _unpack_pendulum(parts: list[Any]) -> pendulum.DateTime:
    return pendulum.instance(_unpack_datetime(parts), tz=None)


def _pack_timedelta(value: dt.timedelta) -> list[int]:
    plain = value if type(value) is dt.timedelta else dt.timedelta(seconds=value.total_seconds())
    return [plain.days, plain.seconds, plain.microseconds]


def _pack_relativedelta(value: Any) -> dict[str, Any]:
    state = {key: item for key, item in vars(value).items() if not key.startswith("_")}
    return state | {"weekday": value.weekday and [value.weekday.weekday, value.weekday.n]}


def _unpack_relativedelta(state: dict[str, Any]) -> Any:
    module = importlib.import_module("dateutil.relativedelta")
    weekday = state["weekday"] and module.weekday(*state["weekday"])
    return module.relativedelta(**state | {"weekday": weekday})


def _pack_asset(value: Any) -> dict[str, Any]:
    return {"name": value.name, "uri": value.uri, "group": value.group, "extra": value.extra}


def _assets() -> Any:
    return importlib.import_module("headwater.sdk.assets")


def _has_own_encoding(value: Any) -> bool:
    cls = type(value)
    return hasattr(cls, "serialize") and hasattr(cls, "deserialize")


def _pack_own(value: Any) -> list[Any]:
    return [class_name(type(value)), value.serialize(), getattr(value, "__version__", 0)]


def _has_fields(value: Any) -> bool:
    return _declares_fields(type(value))


def _declares_fields(cls: type) -> bool:
    return (
        dataclasses.is_dataclass(cls)
        or hasattr(cls, "__attrs_attrs__")
        or issubclass(cls, msgspec.Struct)
    )


def _pack_fields(value: Any) -> list[Any]:
    """The constructor's arguments, and the fields that it does not take."""
    if dataclasses.is_dataclass(value):
        fields = [(field.name, field.name, field.init) for field in dataclasses.fields(value)]
    elif isinstance(value, msgspec.Struct):
        fields = [(name, name, True) for name in value.__struct_fields__]
    else:
        fields = [(field.name, field.alias, field.init) for field in value.__attrs_attrs__]
    arguments = {alias: getattr(value, name) for name, alias, taken in fields if taken}
    rest = {
        name: getattr(value, name)
        for name, _, taken in fields
        if not taken and hasattr(value, name)
    }
    return [class_name(type(value)), arguments, rest]


def _unpack_fields(parts: list[Any]) -> Any:
    value = _class_that(parts[0], _declares_fields)(**parts[1])
    for name, item in parts[2].items():
        object.__setattr__(value, name, item)
    return value


def _class_that(name: str, fits: Callable[[type], bool]) -> Any:
    """Decoding calls only classes of the kind that the tag promised."""
    cls = find_class(name)
    if not isinstance(cls, type) or not fits(cls):
        raise TypeError(f"{name} is no longer the kind of class that this value was made from.")
    return cls


def _pack_frame(frame: Any) -> dict[str, Any]:
    columns = [frame.iloc[:, position] for position in range(frame.shape[1])]
    return {
        "columns": frame.columns.tolist(),
        "types": [str(column.dtype) for column in columns],
        "cells": [column.tolist() for column in columns],
        "index": frame.index.tolist(),
        "index_names": list(frame.index.names),
    }


def _unpack_frame(state: dict[str, Any]) -> Any:
    pandas = importlib.import_module("pandas")
    typed = zip(state["cells"], state["types"], strict=True)
    frame = pandas.DataFrame(
        {place: pandas.Series(cells, dtype=kind) for place, (cells, kind) in enumerate(typed)},
        index=range(len(state["index"])),
    )
    frame.columns = pandas.Index(state["columns"])
    if state["index"] != list(range(len(frame))):
        frame.index = pandas.Index(state["index"])
    if frame.index.nlevels == len(state["index_names"]):
        frame.index.names = state["index_names"]
    return frame


# The first match wins, so a subclass comes before its base.
KINDS = (
    Kind("missing", _is_named("pandas", "NaTType", "NAType"), lambda _: None, lambda _: None),
    Kind("pendulum", _is(pendulum.DateTime), _pack_datetime, _unpack_pendulum),
    Kind("datetime", _is(dt.datetime), _pack_datetime, _unpack_datetime),
    Kind("date", _is(dt.date), dt.date.isoformat, dt.date.fromisoformat),
    Kind("time", _is(dt.time), dt.time.isoformat, dt.time.fromisoformat),
    Kind("timedelta", _is(dt.timedelta), _pack_timedelta, lambda parts: dt.timedelta(*parts)),
    Kind("zone", _is(zoneinfo.ZoneInfo), lambda zone: zone.key, pendulum.timezone),
    Kind(
        "offset",
        _is(dt.timezone, pendulum.FixedTimezone),
        lambda zone: zone.utcoffset(None),
        dt.timezone,
    ),
    Kind("decimal", _is(decimal.Decimal), str, decimal.Decimal),
    Kind("uuid", _is(uuid.UUID), str, uuid.UUID),
    Kind(
        "bytes",
        _is(bytes, bytearray),
        lambda data: base64.b64encode(data).decode(),
        base64.b64decode,
    ),
    Kind(
        "asset",
        _is_named("headwater", "Asset"),
        _pack_asset,
        lambda state: _assets().Asset(**state),
    ),
    Kind(
        "alias",
        _is_named("headwater", "AssetAlias"),
        lambda alias: alias.name,
        lambda name: _assets().AssetAlias(name),
    ),
    Kind(
        "object",
        _has_own_encoding,
        _pack_own,
        lambda parts: find_class(parts[0]).deserialize(parts[1], parts[2]),
    ),
    Kind("tuple", _is(tuple), list, tuple),
    Kind("set", _is(set), list, set),
    Kind("frozenset", _is(frozenset), list, frozenset),
    Kind("deque", _is(collections.deque), list, collections.deque),
    Kind("path", _is(pathlib.PosixPath), str, pathlib.Path),
    Kind(
        "enum",
        lambda value: isinstance(value, enum.Enum) and not isinstance(value, str | int | float),
        lambda member: [class_name(type(member)), member.value],
        lambda parts: _class_that(parts[0], lambda cls: issubclass(cls, enum.Enum))(parts[1]),
    ),
    Kind(
        "pydantic",
        lambda value: hasattr(type(value), "model_validate"),
        lambda model: [class_name(type(model)), model.model_dump(mode="json", by_alias=True)],
        lambda parts: find_class(parts[0]).model_validate(parts[1]),
    ),
    Kind("fields", _has_fields, _pack_fields, _unpack_fields),
    Kind("frame", _is_named("pandas", "DataFrame"), _pack_frame, _unpack_frame),
    Kind(
        "relativedelta",
        _is_named("dateutil", "relativedelta"),
        _pack_relativedelta,
        _unpack_relativedelta,
    ),
)
