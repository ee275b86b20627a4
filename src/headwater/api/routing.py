"""What the routers of the REST API share: strict queries, and JSON answers."""

from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from headwater.rules.suggestions import nearest

Document = dict[str, Any]


class Json(Response):
    """Returned by a route, it spares FastAPI's walk through every value."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def no_content() -> Response:
    return Response(status_code=HTTPStatus.NO_CONTENT)


def not_valid(place: str, name: str, message: str) -> RequestValidationError:
    return RequestValidationError([{"type": "value_error", "loc": (place, name), "msg": message}])


def not_supported(place: str, name: str, supported: list[str]) -> RequestValidationError:
    if close := nearest(name, supported, cutoff=0.85):
        fix = f"The nearest that it does is {close}"
    else:
        fix = f"It takes {', '.join(supported) or 'none'}"
    return not_valid(place, name[:100], f"Headwater does not support this parameter here. {fix}")


class ParameterTable(ABC):
    """A dependency that reads its own parameters. FastAPI would build each of them at start-up."""

    @abstractmethod
    def query_names(self) -> list[str]: ...

    @abstractmethod
    def describe(self, operation: Document) -> None:
        """Add them to the route's part of the OpenAPI document."""


def tables_of(dependant: Dependant) -> list[ParameterTable]:
    calls: list[object] = [each.call for each in dependant.dependencies]
    return [call for call in calls if isinstance(call, ParameterTable)]


class StrictRouter(APIRouter):
    """Its routes refuse a query parameter that they would not act on."""

    def __init__(self, tag: str, prefix: str = "") -> None:
        super().__init__(prefix=prefix, tags=[tag], dependencies=[Depends(_refuse_unknown)])


async def _refuse_unknown(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    known = [field.alias for field in route.dependant.query_params]
    known += [name for table in tables_of(route.dependant) for name in table.query_names()]
    for name in request.query_params:
        if name not in known:
            raise not_supported("query", name, known)
