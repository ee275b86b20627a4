"""The HTTP server's process, kept apart so that requests never slow a hand-off."""

import errno
import os
import select
import socket
import subprocess
import sys
import time

from headwater.model.base import encode
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError
from headwater.model.settings import Settings
from headwater.project.addresses import listening_url

_RESTART_PAUSE_SECONDS = 1.0
_EXIT_SECONDS = 3.0


class ServerProcess:
    """It owns the listening socket, so requests queue while the server starts or restarts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        _check_tls(settings)
        self._listener = _listen(settings.host, settings.port)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        # A response's head and body are two writes, and the second must not wait for an ACK.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._listener.getsockname()[1]
        self.url = listening_url(settings.host, port, settings.tls_certificate is not None)

    def start_if_called(self) -> None:
        """Start it only if a request is waiting."""
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        if waiting.poll(0):
            self.keep_running()

    def keep_running(self) -> int | None:
        """Start it if need be. Gives the exit code of one that had to be replaced."""
        code = None if self._process is None else self._process.poll()
        if self._process is not None:
            if code is None or time.monotonic() - self._started_at < _RESTART_PAUSE_SECONDS:
                return None
            self._hang_up()
        descriptor = self._listener.fileno()
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "headwater.cli.server", str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )
        assert self._process.stdin is not None
        os.write(self._process.stdin.fileno(), encode(self._settings) + b"\n")
        return code

    def close(self) -> None:
        self._listener.close()
        if self._process is not None:
            self._hang_up()
            try:
                self._process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def _hang_up(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()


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
