"""Who sent a request: by Basic login, Bearer token or session cookie."""

import base64
import functools
import hmac
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote_plus

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from headwater.api.access import database_of
from headwater.api.shuttle import Shuttle
from headwater.model.access import Caller, Via
from headwater.model.errors import ForbiddenError, LoginError
from headwater.operations.logins import Logins
from headwater.operations.sessions import logged_in
from headwater.operations.tokens import token_holder
from headwater.store.database import Database, Transaction

_CSRF_HEADER = "x-csrf-token"
_CSRF_FIELD = b"csrf_token="


class _Claim(NamedTuple):
    username: str | None
    """None with a token."""
    secret: str
    address: str


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def cookie_name(request: Request) -> str:
    """A browser gives one host's cookies to all its ports, where other Headwaters may be."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"headwater_session_{port}" if port.isascii() and port.isdigit() else "headwater_session"


def check_password(request: Request, username: str, password: str) -> Caller:
    logins: Logins = request.app.state.logins
    return logins.check(username, password, address_of(request))


async def identify(request: Request) -> Caller | None:
    """None without credentials. Wrong ones in the header raise, whatever cookie comes with them."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    match scheme.lower():
        case "basic":
            username, password = _basic_login(value.strip())
            known = await _look_up(request, username, password)
            return known or await run_in_threadpool(check_password, request, username, password)
        case "bearer":
            return await _bearer(request, value.strip())
    return await run_in_threadpool(session_holder, request)


def session_holder(request: Request) -> Caller | None:
    if not (secret := request.cookies.get(cookie_name(request))):
        return None
    with database_of(request).read() as tx:
        return logged_in(tx, secret, Via.SESSION, address_of(request), datetime.now(UTC))


def check_csrf_token(request: Request, body: bytes, caller: Caller) -> None:
    sent = request.headers.get(_CSRF_HEADER)
    if sent is None:
        field = (b"&" + body).partition(b"&" + _CSRF_FIELD)[2].partition(b"&")[0]
        sent = unquote_plus(field[:200].decode("latin-1"))
    if not hmac.compare_digest(sent.encode(), caller.csrf_token.encode()):
        raise ForbiddenError("The request lacks this session's CSRF token. Reload the page.")


def login_shuttle(database: Database, logins: Logins) -> Shuttle[_Claim, Caller | None]:
    """Each trip reads the store, so what is revoked fails from the next request on.

    A read of SQLite waits for nobody, and costs less than handing it to a thread.
    """
    trip = functools.partial(_holders, database, logins)
    return Shuttle(trip, may_block=database.sqlite_file is None)


def _holders(database: Database, logins: Logins, claims: Sequence[_Claim]) -> list[Caller | None]:
    with database.read() as tx:
        found = {claim: _holder(tx, logins, claim) for claim in set(claims)}
    return [found[claim] for claim in claims]


def _holder(tx: Transaction, logins: Logins, claim: _Claim) -> Caller | None:
    username, secret, address = claim
    if username is not None:
        return logins.recognise(tx, username, secret, address)
    now = datetime.now(UTC)
    return token_holder(tx, secret, address, now) or logged_in(tx, secret, Via.TOKEN, address, now)


async def _look_up(request: Request, username: str | None, secret: str) -> Caller | None:
    shuttle: Shuttle[_Claim, Caller | None] = request.app.state.login_shuttle
    return await shuttle.ask(_Claim(username, secret, address_of(request)))


async def _bearer(request: Request, secret: str) -> Caller:
    caller = await _look_up(request, None, secret)
    if caller is None:
        raise LoginError("The token is not known, has expired or was revoked.")
    return caller


def _basic_login(encoded: str) -> tuple[str, str]:
    try:
        data = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise LoginError("The Basic login is not Base64.") from None
    try:
        text = data.decode()
    except UnicodeDecodeError:
        # What the requests library sends.
        text = data.decode("latin-1")
    name, _, password = text.partition(":")
    return name, password
