"""The URL of a broker, which may hold a password and so is never shown as it is."""

from urllib.parse import urlsplit

from headwater.model.errors import InvalidError

_SCHEMES = ("redis", "rediss", "amqp", "amqps")


def check_broker_url(text: str) -> str:
    url = text.strip()
    try:
        parts = urlsplit(url)
        # A password with a bare / or ? ends the host early, and would be shown as a path.
        is_plain = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in _SCHEMES or parts.fragment or ";" in url:
        raise InvalidError(
            "it must be like redis://:password@host:6379/0 or amqp://user:password@host/vhost "
            "(rediss and amqps for TLS), with the password percent-encoded."
        )
    if parts.scheme.startswith("redis") and not (parts.path.strip("/") or "0").isdecimal():
        raise InvalidError("the path of a Redis URL must be the number of a database.")
    return url


def broker_label(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
