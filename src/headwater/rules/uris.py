"""The one spelling of an asset's URI. A URI is a name: nothing here opens it."""

from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from headwater.model.limits import MAX_URI_CHARS

_POSTGRES_PORT = 5432

# `urlunsplit` keeps an empty host only for a list of schemes that varies with the Python release
# and with what has been imported. An asset's identity must depend on neither.
_KEEP_EMPTY_HOST = frozenset({"file", "ftp", "git", "http", "https", "nfs", "sftp", "ws", "wss"})


def normalise_uri(text: str) -> str:
    """Raise `ValueError` if `text` cannot name an asset. Normalising twice changes nothing."""
    check_identifier("URI", text)
    parts = _split(text)
    if not parts.scheme or parts.scheme.startswith("x-"):
        return text
    if parts.scheme == "airflow":
        raise ValueError(
            "The URI scheme 'airflow' is reserved. Give the asset another, such as 'x-airflow'."
        )
    parts = parts._replace(
        netloc=parts.netloc.rpartition("@")[2] if parts.password else parts.netloc,
        path=parts.path.rstrip("/") or "/",
        query=urlencode(sorted(parse_qsl(parts.query))),
    )
    if parts.scheme in ("postgres", "postgresql"):
        parts = _postgres_table(parts)
    uri = join_uri(parts)
    check_identifier("URI", uri)
    return uri


def drops_password(text: str) -> bool:
    """Whether normalising takes a login out of `text`, which then must not be kept or shown."""
    parts = _split(text)
    return bool(parts.scheme and parts.password) and not parts.scheme.startswith("x-")


def check_identifier(what: str, text: object) -> None:
    """Raise `ValueError` unless every store can hold `text` as an asset's URI, name or group."""
    if not isinstance(text, str):
        raise ValueError(f"An asset's {what} must be a string, not {type(text).__name__}.")
    if not text.strip():
        raise ValueError(f"An asset's {what} cannot be empty or only white space.")
    if len(text) > MAX_URI_CHARS:
        raise ValueError(
            f"An asset's {what} has {len(text)} characters; the limit is {MAX_URI_CHARS}."
        )
    if not text.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise ValueError(f"An asset's {what} cannot hold a NUL character or invalid Unicode.")


def _split(text: str) -> SplitResult:
    try:
        return urlsplit(text)
    except ValueError:
        # The text may hold a password, so neither it nor the parser's message is repeated.
        raise ValueError(
            "An asset's URI has a malformed host. Percent-encode its brackets and special signs."
        ) from None


def _postgres_table(parts: SplitResult) -> SplitResult:
    """Unify the spellings of `host/database/schema/table`. Any other shape stays as written."""
    segments = parts.path.split("/")
    if not parts.netloc or len(segments) != 4:
        return parts
    try:
        port = parts.port
    except ValueError:
        return parts
    segments[2] = segments[2] or "default"
    netloc = f"{parts.netloc.rstrip(':')}:{_POSTGRES_PORT}" if port is None else parts.netloc
    return parts._replace(scheme="postgres", netloc=netloc, path="/".join(segments))


def join_uri(parts: SplitResult) -> str:
    has_host_part = (
        parts.netloc
        or parts.path.startswith("//")
        or (parts.scheme in _KEEP_EMPTY_HOST and parts.path.startswith("/"))
    )
    host = f"//{parts.netloc}" if has_host_part else ""
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.scheme}:{host}{parts.path}{query}"
