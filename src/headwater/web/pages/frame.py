"""What surrounds the pages: their files, the signal of changes, and signing in and out."""

import functools
import hashlib
from http import HTTPStatus
from importlib import resources

from fastapi import APIRouter, Depends, Request, Response

from headwater.api.access import Form, Viewer, anyone, viewer
from headwater.api.signing_in import sign_in, sign_out
from headwater.model.errors import LoginError, NotFoundError, ThrottledError
from headwater.web.live import event_stream
from headwater.web.visits import Visiting

router = APIRouter(include_in_schema=False)

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@functools.cache
def _files() -> dict[str, tuple[bytes, str]]:
    """By name, each with its ETag. No name from a request ever reaches the file system."""
    found = (resources.files("headwater.web") / "static").iterdir()
    contents = {file.name: file.read_bytes() for file in found if file.is_file()}
    return {
        name: (data, f'"{hashlib.sha256(data).hexdigest()[:20]}"')
        for name, data in contents.items()
        if name.rpartition(".")[2] in _TYPES
    }


@router.get("/static/{name}", dependencies=[Depends(anyone)])
async def static_file(request: Request, name: str) -> Response:
    if name not in _files():
        raise NotFoundError("There is no such file.")
    data, tag = _files()[name]
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Response(data, headers=headers, media_type=_TYPES[name.rpartition(".")[2]])


@router.get("/live", dependencies=[Depends(viewer)])
async def live(visit: Visiting) -> Response:
    return event_stream(visit.site.signal.messages())


@router.get("/login", dependencies=[Depends(anyone)])
def login_form(visit: Visiting) -> Response:
    return visit.page("login", form=visit.query)


@router.post("/login", dependencies=[Depends(anyone)])
def login(visit: Visiting, fields: Form) -> Response:
    name, password = fields.get("username", ""), fields.get("password", "")
    try:
        return sign_in(visit.request, name, password, fields.get("next"))
    except LoginError:
        message, status = "The user name or the password is wrong.", HTTPStatus.UNAUTHORIZED
    except ThrottledError as error:
        message, status = str(error), HTTPStatus.TOO_MANY_REQUESTS
    response = visit.page("login", message, form=fields)
    response.status_code = status
    return response


@router.post("/logout")
def logout(request: Request, caller: Viewer) -> Response:
    return sign_out(request, caller)
