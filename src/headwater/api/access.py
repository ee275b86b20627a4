"""What every route needs: who is calling, the store and the settings.

A route states its role by depending on exactly one of `anyone`, `poster`, `viewer`, `operator` and
`admin`. The gate reads that before the body, and refuses a route that states none.
"""

from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request

from headwater.model.access import Caller, Role
from headwater.model.errors import ForbiddenError, InvalidError, LoginError
from headwater.model.settings import Settings
from headwater.operations.audit import audit
from headwater.store.database import Database

__all__ = [
    "ROLES_BY_DEPENDENCY",
    "Admin",
    "Anyone",
    "Caller",
    "Configured",
    "Form",
    "Operator",
    "Poster",
    "RawBody",
    "Role",
    "Store",
    "Viewer",
    "admin",
    "anyone",
    "audit",
    "database_of",
    "link",
    "operator",
    "permitted",
    "poster",
    "require_may_post",
    "settings_of",
    "viewer",
]

_MAX_FORM_FIELDS = 2000


def permitted(caller: Caller | None, role: Role) -> Caller:
    if caller is None:
        raise LoginError("Not authenticated")
    if not caller.has(role):
        needed = Role.OPERATOR if role is Role.POSTER else role
        raise ForbiddenError(f"This needs the role {needed}, and {caller.name} has {caller.role}.")
    return caller


def require_may_post(caller: Caller, uri: str) -> None:
    """`uri` is normalised, as a stored asset's is."""
    if not caller.may_post(uri):
        raise ForbiddenError(f"{caller.name} may post only under {', '.join(caller.prefixes)}.")


async def anyone() -> None:
    """No login is needed, and none is looked at."""


async def poster(request: Request) -> Caller:
    """An operator, an admin or a poster token. Call `require_may_post` for each asset."""
    return permitted(request.state.caller, Role.POSTER)


async def viewer(request: Request) -> Caller:
    return permitted(request.state.caller, Role.VIEWER)


async def operator(request: Request) -> Caller:
    return permitted(request.state.caller, Role.OPERATOR)


async def admin(request: Request) -> Caller:
    return permitted(request.state.caller, Role.ADMIN)


ROLES_BY_DEPENDENCY: dict[object, Role | None] = {
    anyone: None,
    poster: Role.POSTER,
    viewer: Role.VIEWER,
    operator: Role.OPERATOR,
    admin: Role.ADMIN,
}


def database_of(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def link(request: Request, path: str) -> str:
    """`path`, which begins with a slash, under the prefix that the request came by."""
    return f"{request.scope.get('root_path', '')}{path}"


# FastAPI would spend a thread on each dependency that is a plain function.
async def _database(request: Request) -> Database:
    return database_of(request)


async def _settings(request: Request) -> Settings:
    return settings_of(request)


async def _body(request: Request) -> bytes:
    return await request.body()


async def _form(request: Request) -> dict[str, str]:
    text = (await request.body()).decode()
    try:
        return dict(parse_qsl(text, True, errors="strict", max_num_fields=_MAX_FORM_FIELDS))
    except UnicodeDecodeError:
        raise InvalidError("The form is not valid Unicode. Send it as UTF-8.") from None
    except ValueError:
        detail = f"The form is past the limit of {_MAX_FORM_FIELDS:,} fields."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail) from None


Anyone = Annotated[None, Depends(anyone)]
Poster = Annotated[Caller, Depends(poster)]
Viewer = Annotated[Caller, Depends(viewer)]
Operator = Annotated[Caller, Depends(operator)]
Admin = Annotated[Caller, Depends(admin)]
Store = Annotated[Database, Depends(_database)]
Configured = Annotated[Settings, Depends(_settings)]
RawBody = Annotated[bytes, Depends(_body)]
Form = Annotated[dict[str, str], Depends(_form)]
"""The fields of a URL-encoded form."""
