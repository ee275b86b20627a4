"""Checks the JSON objects that users hand over, such as a run's conf and an event's extra."""

import json
import math
from typing import Any

from headwater.model.base import encode
from headwater.model.errors import InvalidError, TooDeepError, TooLargeError
from headwater.model.limits import MAX_ID_CHARS, MAX_JSON_DEPTH


def parse_json(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InvalidError(f"{what} is not JSON: {error.msg} at {where}.") from None
    except RecursionError:
        raise _too_deep(what) from None
    except ValueError as error:
        raise InvalidError(f"{what} is not JSON: {error}.") from None


def checked_object(value: object, what: str, max_bytes: int) -> dict[str, Any]:
    """`value`, if it is a JSON object within the limits that every store can hold."""
    if not isinstance(value, dict):
        raise InvalidError(f'{what} must be a JSON object, such as {{"rows": 10}}.')
    check_json(value, what)
    size = len(encode(value))
    if size > max_bytes:
        raise TooLargeError(
            f"{what} is {size:,} bytes, past the limit of {max_bytes:,}. "
            "Store the data elsewhere, and pass its address."
        )
    return value


def check_json(value: object, what: str, max_depth: int = MAX_JSON_DEPTH) -> None:
    """Refuse deep nesting, and text or numbers that not every store can hold."""
    level = [value]
    for _ in range(max_depth + 1):
        if not (level := _next_level(level, what)):
            return
    raise _too_deep(what)


def check_text(text: str, what: str, max_chars: int | None = None) -> None:
    if max_chars is not None and len(text) > max_chars:
        raise InvalidError(f"{what} has {len(text):,} characters, past the limit of {max_chars:,}.")
    if "\0" in text:
        raise InvalidError(f"{what} holds a NUL character, which cannot be stored. Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidError(f"{what} is not valid Unicode. Send it as UTF-8.") from None


def check_name(name: str, what: str) -> None:
    if not name.strip():
        raise InvalidError(f"{what} cannot be empty.")
    check_text(name, what, MAX_ID_CHARS)


def _next_level(level: list[object], what: str) -> list[object]:
    children: list[object] = []
    texts = []
    for value in level:
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            children += value
            children += value.values()
        elif isinstance(value, (list, tuple)):
            children += value
        elif isinstance(value, float) and not math.isfinite(value):
            raise InvalidError(f"{what} holds {value}, which JSON does not have. Use null.")
    if texts:
        check_text("".join(texts), what)
    return children


def _too_deep(what: str) -> InvalidError:
    return TooDeepError(f"{what} is nested deeper than the limit of {MAX_JSON_DEPTH} levels.")
