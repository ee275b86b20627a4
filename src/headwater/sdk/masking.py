"""Keeping secrets out of logs, reasons and rendered fields."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from headwater.rules import sensitive_names
from headwater.sdk.project_settings import airflow_setting

DEFAULT_SENSITIVE_FIELDS = sensitive_names.DEFAULT_SENSITIVE_FIELDS
MASK = sensitive_names.MASK
MIN_SECRET_CHARS = 5
"""Masking anything shorter would garble ordinary words and numbers."""

_MAX_DEPTH = 20
# The usual password of local set-ups, and part of many logger names and paths.
_NEVER_MASKED = frozenset({"airflow"})

_secrets: set[str] = set()
_pattern: re.Pattern[str] | None = None


def should_hide_value_for_key(name: object) -> bool:
    if not isinstance(name, str):
        return False
    added = airflow_setting("core", "sensitive_var_conn_names", "")
    return sensitive_names.is_sensitive(name, sensitive_names.sensitive_words(added))


def mask_secret(secret: Any, name: str | None = None) -> None:
    """Hide `secret` from now on. Given a name, or in a dict, only if the name is sensitive."""
    if name is not None and should_hide_value_for_key(name):
        _hide(secret)
    elif isinstance(secret, Mapping):
        for key, value in secret.items():
            mask_secret(value, str(key))
    elif isinstance(secret, str):
        if name is None:
            _hide(secret)
    elif isinstance(secret, list | tuple | set):
        for item in secret:
            mask_secret(item, name)


def _hide(secret: Any) -> None:
    global _pattern
    if isinstance(secret, str):
        if len(secret) < MIN_SECRET_CHARS or secret in _NEVER_MASKED or secret in _secrets:
            return
        _secrets.update({secret, repr(secret)[1:-1], quote(secret, safe="", errors="replace")})
        _pattern = re.compile("|".join(map(re.escape, known_secrets())))
    elif isinstance(secret, Iterable):
        for item in secret.values() if isinstance(secret, Mapping) else secret:
            _hide(item)


def mask_text(text: str) -> str:
    return _pattern.sub(MASK, text) if _pattern else text


def known_secrets() -> list[str]:
    """Longest first, so that one which contains another is hidden whole."""
    return sorted(_secrets, key=len, reverse=True)


def redact(value: Any, name: str | None = None, max_depth: int | None = None) -> Any:
    """A copy without known secrets, and without any text held under a sensitive name."""
    depth = _MAX_DEPTH if max_depth is None else max_depth
    return _redact(value, should_hide_value_for_key(name), depth)


def _redact(value: Any, hidden: bool, depth: int) -> Any:
    if isinstance(value, str):
        return MASK if hidden else mask_text(value)
    if not isinstance(value, dict | list | tuple | set):
        return value
    if depth < 0:
        return MASK
    if isinstance(value, dict):
        return {
            key: _redact(item, hidden or should_hide_value_for_key(key), depth - 1)
            for key, item in value.items()
        }
    items = [_redact(item, hidden, depth - 1) for item in value]
    return items if isinstance(value, list) else tuple(items)
