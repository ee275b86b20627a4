"""What clients send that httptools alone would get wrong."""

import contextlib
import json
import socket

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.executor import settings_for
from tests.support.served import serving

POST = b"POST /a?b HTTP/1.1\r\nHost: here\r\n"
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
SIZED, CHUNKED = b"Content-Length: 2\r\n\r\nhi", b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"
LAST = POST + b"Connection: close\r\n" + SIZED


async def echo(scope, receive, send):
    request = Request(scope, receive)
    with contextlib.suppress(Exception):
        body = (await request.body()).decode()
        seen = [request.url.path, request.url.query, body, request.headers.get("late")]
        await JSONResponse(seen)(scope, receive, send)


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    def exchange(sent):
        with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as connection:
            connection.sendall(sent)
            answers = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
        return [(int(each[:3]), each.partition(b"\r\n\r\n")[2].decode()) for each in answers]

    with serving(None, settings_for(tmp_path_factory.mktemp("served")), echo) as client:
        yield exchange


@pytest.mark.parametrize(
    "rest", [OFFER + SIZED, OFFER + CHUNKED + b"0\r\n\r\n", CHUNKED + b"0\r\nLate: 1\r\n\r\n"]
)
def test_an_offered_upgrade_and_trailers_are_ignored_and_the_body_is_read(exchange, rest):
    answers = exchange((POST + rest) * 2 + LAST)
    assert [json.loads(body) for _, body in answers] == [["/a", "b", "hi", None]] * 3


def test_headers_have_a_limit_which_a_body_does_not_count_towards(exchange):
    refusal = (400, "The headers are past the limit of 65,536 bytes.")
    assert exchange((POST + b"Cookie: ").ljust(65_537, b"x")) == [refusal]
    large = POST + b"Content-Length: 500000\r\n\r\n" + b"x" * 500_000
    assert [status for status, _ in exchange(large + LAST)] == [200, 200]


@pytest.mark.parametrize(
    "sent",
    [
        POST + b"Host: there\r\n" + SIZED,
        POST + b"Transfer-Encoding: chunked\r\n" + SIZED,
        b"CONNECT here:80 HTTP/1.1\r\nHost: here\r\n\r\n",
        b"hello\r\n\r\n",
    ],
)
def test_what_is_no_plain_request_is_refused(exchange, sent):
    assert exchange(sent) == [(400, "Invalid HTTP request received.")]
