"""The one OpenAPI document of everything under /api, and of /auth/token."""

import pkgutil
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from headwater.api.access import Viewer
from headwater.api.own.answers import ANSWER
from headwater.api.routing import Document, Json, StrictRouter, tables_of

_DESCRIBED = ("/api/", "/auth/token")
_LOGINS = {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")}
_SUMMARY = "Airflow 2's API under /api/v1, Airflow 3's under /api/v2, and /api/headwater."

router = StrictRouter("About")


@router.get("/api/openapi.json", include_in_schema=False)
def describe(request: Request, _caller: Viewer) -> Response:
    app: FastAPI = request.app
    if app.openapi_schema is None:
        app.openapi_schema = _document(app)
    return Json(app.openapi_schema)


def _document(app: FastAPI) -> Document:
    document = get_openapi(
        title=app.title, version=version("headwater"), summary=_SUMMARY, routes=app.routes
    )
    paths = {path: item for path, item in document["paths"].items() if path.startswith(_DESCRIBED)}
    for route in iter_route_contexts(app.routes):
        for method in route.methods or () if route.path_format in paths else ():
            for table in tables_of(route.dependant):
                table.describe(paths[route.path_format][method.lower()])
    components = document["components"] | {"securitySchemes": _LOGINS}
    components["schemas"] |= _describe_answers([o for i in paths.values() for o in i.values()])
    security: list[Document] = [{scheme: []} for scheme in _LOGINS]
    return document | {"paths": paths, "components": components, "security": security}


def _describe_answers(operations: list[Document]) -> dict[str, Any]:
    """Gives the schemas that the operations now refer to."""
    typed = [operation for operation in operations if ANSWER in operation]
    kinds = [pkgutil.resolve_name(operation.pop(ANSWER)) for operation in typed]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    for operation, reference in zip(typed, references, strict=True):
        operation["responses"]["200"]["content"] = {"application/json": {"schema": reference}}
    return schemas
