"""Alert URLs, which are secrets, and when an alert is tried again."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.freshness import Alert, AlertState
from headwater.model.options import AssetFunction

MAX_ATTEMPTS = 36
"""With the pauses below, a little over a day of trying."""
_LONGEST_PAUSE = timedelta(hours=1)
_REFERENCE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Z_][A-Z0-9_]*))")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]{0,30}://")


def read_urls(value: object) -> tuple[str, ...]:
    """One URL, several with spaces between, or a list. An error never repeats the value."""
    urls = value.split() if isinstance(value, str) else value
    if not isinstance(urls, list | tuple) or not all(isinstance(url, str) for url in urls):
        raise InvalidError('it must be an Apprise URL or a list of them, such as ["$SLACK_URL"].')
    for number, url in enumerate(urls, 1):
        if not (_SCHEME.match(url) or _REFERENCE.match(url)):
            raise InvalidError(
                f"entry {number} is neither an Apprise URL, such as json://host/path, "
                "nor a reference to an environment variable, such as $SLACK_URL."
            )
    return tuple(dict.fromkeys(urls))


def label_of(url: str) -> str:
    """Enough to tell destinations apart, and nothing to use one with."""
    if _REFERENCE.fullmatch(url):
        return url
    lead = _SCHEME.match(url) or _REFERENCE.match(url)
    return f"{lead[0] if lead else ''}***{hashlib.sha256(url.encode()).hexdigest()[:6]}"


def labelled(callbacks: Iterable[AssetFunction]) -> dict[str, AssetFunction]:
    """Namesakes, such as two lambdas, are numbered: each is a destination of its own."""
    found: dict[str, AssetFunction] = {}
    for callback in callbacks:
        label = f"{callback.name}()"
        found[f"{label} #{len(found) + 1}" if label in found else label] = callback
    return found


def references_in(url: str) -> list[str]:
    return [braced or bare for braced, bare in _REFERENCE.findall(url)]


def expanded(url: str, environment: Mapping[str, str]) -> str:
    for name in references_in(url):
        if not environment.get(name):
            raise InvalidError(f"The environment variable {name} is not set for `headwater up`.")
    return _REFERENCE.sub(lambda match: environment[match[1] or match[2]], url)


def after_attempt(alert: Alert, error: str | None, now: datetime) -> Alert:
    attempts = alert.attempts + 1
    if error is not None and attempts < MAX_ATTEMPTS:
        pause = min(timedelta(seconds=2**attempts), _LONGEST_PAUSE)
        return replace(alert, attempts=attempts, error=error, next_attempt_at=now + pause)
    state = AlertState.SENT if error is None else AlertState.FAILED
    return replace(
        alert, state=state, attempts=attempts, error=error, next_attempt_at=None, settled_at=now
    )
