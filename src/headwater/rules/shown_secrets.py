"""Variables and Connections as they may be shown, and what a change to a shown one means."""

import json
import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from headwater.model.secrets import Connection, Variable
from headwater.rules.sensitive_names import MASK, is_sensitive

_URL_PASSWORD = re.compile(r"(://[^:/@\s]{0,250}:)[^/\s]{1,1000}@")
_MAX_DEPTH = 20


def shown_variable(variable: Variable, words: Collection[str]) -> Variable:
    hidden = is_sensitive(variable.key, words)
    return replace(variable, value=MASK if hidden else _shown_text(variable.value, words))


def shown_connection(connection: Connection, words: Collection[str]) -> Connection:
    return replace(
        connection,
        host=connection.host and _shown(connection.host, words),
        password=connection.password and MASK,
        extra=connection.extra and _shown_text(connection.extra, words),
    )


def restored_variable(new: Variable, old: Variable, words: Collection[str]) -> Variable:
    """Whoever sends back a mask that they were shown means the secret under it."""
    if new.value == shown_variable(old, words).value:
        return replace(new, value=old.value)
    return replace(new, value=_restored_text(new.value, old.value, words))


def restored_connection(new: Connection, old: Connection, words: Collection[str]) -> Connection:
    return replace(
        new,
        host=_restored(new.host, old.host, _shown(old.host, words)),
        password=old.password if new.password == MASK else new.password,
        extra=new.extra and _restored_text(new.extra, old.extra or "", words),
    )


def _container(text: str) -> dict[str, Any] | list[Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _shown_text(text: str, words: Collection[str], depth: int = 0) -> str:
    """JSON with nothing to hide keeps its layout."""
    if (value := _container(text)) is None:
        return _URL_PASSWORD.sub(rf"\1{MASK}@", text)
    shown = _shown(value, words, depth + 1)
    return text if shown == value else json.dumps(shown)


def _shown(value: Any, words: Collection[str], depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return MASK
    if isinstance(value, dict):
        return {
            key: MASK if _hides(key, each, words) else _shown(each, words, depth + 1)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_shown(each, words, depth + 1) for each in value]
    return _shown_text(value, words, depth) if isinstance(value, str) else value


def _hides(key: str, value: Any, words: Collection[str]) -> bool:
    return is_sensitive(key, words) and value is not None and not isinstance(value, bool)


def _restored_text(new: str, old: str, words: Collection[str]) -> str:
    given, stored = _container(new), _container(old)
    if given is None or stored is None:
        return new
    restored = _restored(given, stored, _shown(stored, words, 1))
    return new if restored == given else json.dumps(restored)


def _restored(new: Any, old: Any, shown: Any) -> Any:
    if new == shown:
        return old
    if isinstance(new, dict) and isinstance(shown, dict):
        return new | {key: _restored(new[key], old[key], shown[key]) for key in new.keys() & shown}
    if isinstance(new, list) and isinstance(shown, list):
        return [*map(_restored, new, old, shown), *new[len(shown) :]]
    return new
