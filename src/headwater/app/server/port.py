"""Opening the server's port."""

import errno
import socket
import time

from headwater.model.errors import ConflictError, HeadwaterError, InvalidError
from headwater.model.settings import Settings
from headwater.project.addresses import listening_url

_EXIT_SECONDS = 3.0


def open_port(settings: Settings) -> tuple[socket.socket, str]:
    """The listening socket, and its URL."""
    _check_tls(settings)
    listener = _listen(settings.host, settings.port)
    # A response's head and body are two writes, and the second must not wait for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    return listener, listening_url(settings.host, port, settings.tls_certificate is not None)


def _check_tls(settings: Settings) -> None:
    """The server's process would only fail and be restarted, over and over."""
    certificate, key = settings.tls_certificate, settings.tls_key
    if certificate is None:
        if key is not None:
            raise InvalidError("tls_key is set without tls_certificate. Give both.")
        return
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InvalidError(
            f"The TLS certificate {certificate} with the key {key or 'in it'} cannot be used: "
            f"{error.strerror}. Give PEM files that belong together, and a key with no password."
        ) from None


def _listen(host: str, port: int) -> socket.socket:
    """The server of a Headwater that was just killed may hold the port for a moment longer."""
    deadline = time.monotonic() + _EXIT_SECONDS
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        try:
            return socket.create_server(
                (host, port), family=family, backlog=1024, dualstack_ipv6=host == "::"
            )
        except (TypeError, ValueError) as error:
            raise InvalidError(f"The host {host!r} cannot be used: {error}.") from None
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                problem = f"Port {port} cannot be opened on {host}: {error.strerror}."
                raise HeadwaterError(problem) from None
            if time.monotonic() > deadline:
                raise ConflictError(f"Port {port} is in use. Choose another with --port.") from None
            time.sleep(0.05)
