"""An asset's URI as the installed providers spell it."""

import contextlib
import functools
from collections.abc import Callable
from urllib.parse import SplitResult, urlsplit

from headwater.rules.uris import join_uri, normalise_uri
from headwater.sdk import findings, providers
from headwater.sdk.classes import import_string

_SETTLED = frozenset({"bigquery", "file", "gs", "postgres", "postgresql", "s3", "snowflake"})
"""Their normalisers change nothing that `normalise_uri` leaves, and some take seconds to import."""


@functools.cache
def _normaliser(scheme: str) -> Callable[[SplitResult], SplitResult] | None:
    if not scheme or scheme in _SETTLED or not providers.folders():
        return None
    for _, entry in providers.declared("asset-uris"):
        if scheme in entry["schemes"] and entry.get("handler"):
            found: Callable[[SplitResult], SplitResult] = import_string(entry["handler"])
            return found
    return None


def _respelt(uri: str) -> str:
    parts = urlsplit(uri)
    normaliser = _normaliser(parts.scheme)
    return normalise_uri(join_uri(normaliser(parts))) if normaliser else uri


def identity_of(text: str) -> str:
    """A URI that a provider refuses stays as it is, so that installing one breaks no file."""
    uri = normalise_uri(text)
    try:
        return _respelt(uri)
    except ValueError as error:
        message = f"The provider of {uri!r} does not accept it, so it is kept as written: {error}"
        findings.report("provider-uri", message, "Spell it the same way in every file.")
        return uri


def other_spellings(text: str, identity: str) -> tuple[str, ...]:
    """For the scheduler, which runs no provider: as written, and without a default port."""
    parts = urlsplit(identity)
    spellings = [normalise_uri(text)]
    if _normaliser(parts.scheme):
        portless = join_uri(parts._replace(netloc=parts.netloc.rstrip("0123456789").rstrip(":")))
        with contextlib.suppress(ValueError):
            if _respelt(portless) == identity:
                spellings.append(portless)
    return tuple(each for each in dict.fromkeys(spellings) if each != identity)
