"""Checking values that must be plain JSON, such as an event's extra."""

import math
from collections.abc import Mapping
from typing import Any

from headwater.model.base import encode
from headwater.model.limits import MAX_JSON_DEPTH


def plain_json(value: Any, subject: str, max_bytes: int) -> Any:
    """A copy made of JSON's own types, or a ValueError that says where in `subject` one is not."""
    try:
        plain = _plain(value, "", 0)
        size_bytes = len(encode(plain))
    except ValueError as error:
        raise ValueError(f"{subject} is not JSON: {error}.") from None
    if size_bytes > max_bytes:
        raise ValueError(
            f"{subject} is {size_bytes:,} bytes of JSON, past the limit of {max_bytes:,}. "
            "Store the data elsewhere, and pass on where it is."
        )
    return plain


def _plain(value: Any, path: str, depth: int) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    place = path or "it"
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{place} is {value}. Use None or a string for it")
        return value
    if depth >= MAX_JSON_DEPTH:
        raise ValueError(f"it is nested more than {MAX_JSON_DEPTH} deep, or contains itself")
    if isinstance(value, list | tuple):
        return [_plain(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        return {
            _key(key, place): _plain(item, f"{path}[{key!r}]", depth + 1)
            for key, item in value.items()
        }
    fix = "Pass its isoformat()" if hasattr(value, "isoformat") else "Convert it first"
    raise ValueError(f"{place} is of type {type(value).__name__}. {fix}")


def _key(key: Any, place: str) -> str:
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, int) and not isinstance(key, bool):
        return str(int(key))
    raise ValueError(f"{place} has a key of type {type(key).__name__}. Use strings as keys")
