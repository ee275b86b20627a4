"""The base of every record, and the one encoding used on sockets and in the store."""

import datetime as dt
import functools
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable data. Defaults are left out when encoded, so a default is part of the format."""


class Variant(Record, frozen=True, tag=True):
    """A member of a union, encoded with its class name. Renaming one changes the format."""


def _plain(value: object) -> object:
    """Reduce subclasses of built-in types, such as pendulum's, which msgspec refuses."""
    if isinstance(value, dt.datetime):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return dt.timedelta(seconds=value.total_seconds())
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    raise TypeError(f"{type(value).__name__} cannot be encoded")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


@functools.cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def encode(value: object) -> bytes:
    return _ENCODER.encode(value)


def decode(data: bytes | str | msgspec.Raw, kind: Any) -> Any:
    """Decode and validate `data` as `kind`: a record class, a union or a container of them."""
    return _decoder(kind).decode(data)


def utc(moment: dt.datetime) -> dt.datetime:
    """The same instant as a plain UTC datetime, the only kind that records hold."""
    if moment.tzinfo is None:
        raise ValueError(f"{moment} has no time zone")
    naive = dt.datetime.combine(moment.date(), moment.time()) - (
        moment.utcoffset() or dt.timedelta()
    )
    return naive.replace(tzinfo=dt.UTC, fold=0)
