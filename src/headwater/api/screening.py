"""The limits that hold for every request, whatever its route."""

import asyncio
from http import HTTPStatus
from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from headwater.model.errors import InvalidError, TooDeepError, TooLargeError
from headwater.model.limits import MAX_BODY_DEPTH, MAX_BODY_VALUES
from headwater.rules.payloads import check_json, check_text, parse_json

_BODY_SECONDS = 60


def check_target(request: Request) -> None:
    for what, key in (("The path", "raw_path"), ("The query", "query_string")):
        _check_bytes(unquote_to_bytes(request.scope[key]), what)


async def read_body(request: Request, max_bytes: int) -> bytes:
    """It stops at the limit, whether or not the length was declared."""
    too_large = TooLargeError(f"The body is past the limit of {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except ClientDisconnect:
        raise InvalidError("The body was cut short.") from None
    except TimeoutError:
        detail = f"The body did not arrive within {_BODY_SECONDS} s."
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, detail) from None
    return bytes(body)


def check_body(body: bytes, content_type: str) -> None:
    """Whatever parses as JSON is checked as JSON: clients often send the wrong content type."""
    _check_bytes(body, "The body")
    if _has_too_many_values(body):
        raise TooLargeError(f"The body is past the limit of {MAX_BODY_VALUES:,} values.")
    try:
        value = parse_json(body, "The body")
    except TooDeepError:
        raise
    except InvalidError:
        if "x-www-form-urlencoded" in content_type.lower():
            _check_bytes(unquote_to_bytes(body), "The form")
    else:
        check_json(value, "The body", MAX_BODY_DEPTH)


def _has_too_many_values(body: bytes) -> bool:
    """Counted without parsing: the parser would hold up every other request for seconds."""
    if _separators(body) <= MAX_BODY_VALUES:
        return False
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A key and its value have four quotes between them.
    if plain.count(b'"') > 4 * MAX_BODY_VALUES:
        return True
    return _separators(b"".join(plain.split(b'"')[::2])) > MAX_BODY_VALUES


def _separators(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{")))


def _check_bytes(data: bytes, what: str) -> None:
    check_text(data.decode(errors="surrogateescape"), what)
