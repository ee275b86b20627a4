"""Getting and giving up a session or a login token."""

from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from headwater.api.access import Store, anyone, database_of, link
from headwater.api.credentials import address_of, check_password, cookie_name, session_holder
from headwater.model.access import Caller, Via
from headwater.model.errors import InvalidError
from headwater.operations import sessions

router = APIRouter(prefix="/auth", tags=["Login"], dependencies=[Depends(anyone)])


class LoginBody(BaseModel):
    username: str
    password: str


class LoginResponse(BaseModel):
    access_token: str


@router.post("/token", status_code=HTTPStatus.CREATED)
def create_login_token(request: Request, body: LoginBody, database: Store) -> LoginResponse:
    """Trade a password for a Bearer token that lasts 24 hours."""
    if not (body.username and body.password):
        raise InvalidError("Give both a username and a password.")
    caller = check_password(request, body.username, body.password)
    with database.write() as tx:
        return LoginResponse(access_token=sessions.log_in(tx, caller, Via.TOKEN, datetime.now(UTC)))


@router.get("/link", include_in_schema=False)
def follow_link(request: Request, database: Store, token: str = "") -> Response:
    address, now, secret = address_of(request), datetime.now(UTC), None
    # Read first, so that a stranger cannot make the scheduler queue for the write lock.
    with database.read() as tx:
        is_good = sessions.logged_in(tx, token, Via.LINK, address, now) is not None
    if is_good:
        with database.write() as tx:
            secret = sessions.follow_link(tx, token, address, now)
    if secret is not None:
        return _with_session(request, secret, None)
    path = "/" if session_holder(request) else "/login?link=used"
    return RedirectResponse(link(request, path), HTTPStatus.SEE_OTHER)


def sign_in(request: Request, username: str, password: str, wanted: str | None) -> Response:
    """Start a session, and go on to `wanted` if that is a page of this server."""
    caller = check_password(request, username, password)
    with database_of(request).write() as tx:
        secret = sessions.log_in(tx, caller, Via.SESSION, datetime.now(UTC))
    return _with_session(request, secret, wanted)


def sign_out(request: Request, caller: Caller) -> Response:
    with database_of(request).write() as tx:
        sessions.log_out(tx, caller, request.cookies.get(cookie_name(request), ""))
    response = RedirectResponse(link(request, "/login"), HTTPStatus.SEE_OTHER)
    _set_cookie(request, response, "", max_age_seconds=0)
    return response


def _with_session(request: Request, secret: str, wanted: str | None) -> Response:
    home = link(request, "/")
    # A browser reads "//host" and "/\host" as other sites, and first drops tabs and line ends.
    is_ours = wanted and wanted.startswith(home) and wanted[1:2] not in ("/", "\\")
    target = wanted if wanted and is_ours and wanted.isprintable() else home
    response = RedirectResponse(target, HTTPStatus.SEE_OTHER)
    _set_cookie(request, response, secret, int(sessions.LIFETIMES[Via.SESSION].total_seconds()))
    return response


def _set_cookie(request: Request, response: Response, secret: str, max_age_seconds: int) -> None:
    response.set_cookie(
        cookie_name(request),
        secret,
        max_age=max_age_seconds,
        path=link(request, "") or "/",
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",
    )
