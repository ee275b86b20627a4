"""A task's template fields as they are stored for people to read: plain, masked and short."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

from headwater.sdk.masking import mask_text, redact
from headwater.sdk.project_settings import airflow_setting
from headwater.sdk.results import ComputedSequence

DEFAULT_MAX_FIELD_CHARS = 4096
_MAX_DEPTH = 20


def plain_fields(task: Any) -> dict[str, Any]:
    """A snapshot, since `execute` may change the fields. It is masked only when reported."""
    names = task.template_fields
    return {
        name: _plain(getattr(task, name, None), _MAX_DEPTH, [_max_chars()])
        for name in ([names] if isinstance(names, str) else names)
    }


def masked_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Masked before they are cut short, or half a secret could be left."""
    shown = {}
    for name, value in fields.items():
        masked = redact(value, name) if value else value
        text = str(masked)
        shown[name] = masked if len(text) <= _max_chars() else f"{text[: _max_chars()]}... (cut)"
    return shown


def _max_chars() -> int:
    stated = airflow_setting("core", "max_templated_field_length")
    return int(stated) if stated.isdecimal() else DEFAULT_MAX_FIELD_CHARS


def _plain(value: Any, depth: int, room: list[int]) -> Any:
    """`room` counts down the items that could still be shown, so a huge XCom costs little."""
    room[0] -= 1
    if value is None or type(value) in (bool, int):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, str):
        return _text(value)
    if depth <= 0:
        return "..."
    while_room = functools.partial(itertools.takewhile, lambda _: room[0] > 0)
    if isinstance(value, dict):
        items = while_room(value.items())
        return {mask_text(_text(key)): _plain(item, depth - 1, room) for key, item in items}
    if isinstance(value, list | tuple | set | frozenset | ComputedSequence):
        return [_plain(item, depth - 1, room) for item in while_room(value)]
    return _text(value)


def _text(value: Any) -> str:
    try:
        text = str(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    text = text.replace("\0", "\\0")
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
