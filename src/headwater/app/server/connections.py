"""Reading requests with httptools, which costs a fraction of what h11 does.

This adds what uvicorn does only with h11.
"""

from typing import Literal

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 64 * 1024


class HttpConnection(HttpToolsProtocol):
    _head_bytes = 0
    """Received since a head, a piece of a body or a request last ended."""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response(f"The headers are past the limit of {_MAX_HEAD_BYTES:,} bytes.")

    def _parse(self, data: bytes) -> None:
        """Java's client and `curl --http2` offer an upgrade, after which httptools reads no body.

        It is declined by reading the request again without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        kept = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            raise httptools.HttpParserError("This is no proxy, so it takes no CONNECT.")
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(kept))

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if [name for name, _ in self.headers].count(b"host") > 1:
            raise httptools.HttpParserError("It names two hosts.")
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            # Trailers would join the request's headers.
            self.headers = []

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()


PROTOCOL: type[HttpConnection] | Literal["h11"] = (
    HttpConnection if hasattr(HttpToolsProtocol, "_unset_keepalive_if_required") else "h11"
)
"""That method is private to uvicorn, so a later release may lack it."""
