"""Routes under either prefix, and answers in the manner of the one that was asked."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus
from typing import Annotated, Any, Protocol, TypeVar

from fastapi import Depends, Query, Request, Response

from headwater.api.airflow.listings import (
    ANY,
    Filter,
    Listing,
    many,
    read_body,
    read_query,
    schemas_of,
)
from headwater.api.inputs import Body, Text
from headwater.api.routing import Document, Json, ParameterTable, StrictRouter, not_supported
from headwater.model.errors import InvalidError
from headwater.model.searches import Found, Search
from headwater.rules.payloads import parse_json

V1, V2 = "/api/v1", "/api/v2"
BUNDLE = "dags-folder"
"""Airflow 3's name for the DAGs folder, the only source that Headwater has."""

T = TypeVar("T")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_PAGE_SIZES = {V1: 100, V2: 50}


class Decorator(Protocol):
    def __call__(self, endpoint: Endpoint, /) -> Endpoint: ...


class AirflowRouter(StrictRouter):
    """With a `listing`, a route's view has a search: from the query, or from a POST's body."""

    def v1(self, route: str, listing: Listing | None = None, **options: Any) -> Decorator:
        return self._serve(V1, route, listing, **options)

    def v2(self, route: str, listing: Listing | None = None, **options: Any) -> Decorator:
        return self._serve(V2, route, listing, **options)

    def both(self, route: str, **options: Any) -> Decorator:
        return lambda endpoint: self.v1(route, **options)(self.v2(route, **options)(endpoint))

    def _serve(
        self, prefix: str, route: str, listing: Listing | None, fields: bool = False, **options: Any
    ) -> Decorator:
        """`route` is a method and a path. `fields` lets the caller choose the answer's."""
        method, path = route.split()
        in_body = listing is not None and method == "POST"
        parameters = {"fields": Filter(many(Text))} if fields else {}
        if listing is not None:
            parameters |= listing.parameters(100 if in_body else _PAGE_SIZES[prefix], in_body)
        reading = [Depends(_Parameters(prefix == V2, listing, parameters, in_body))]
        return self.api_route(prefix + path, methods=[method], dependencies=reading, **options)


@dataclass(frozen=True, eq=False)
class _Parameters(ParameterTable):
    is_v2: bool
    listing: Listing | None
    table: Mapping[str, Filter]
    in_body: bool

    async def __call__(self, request: Request) -> None:
        if self.in_body:
            given = read_body(parse_json(await request.body(), "The body"), self.table)
        else:
            given = read_query(request, self.table)
        search = self.listing.search(given, self.in_body) if self.listing else Search()
        request.state.manner = Manner(self.is_v2, search, split_commas(given.get("fields") or []))

    def query_names(self) -> list[str]:
        return [] if self.in_body else list(self.table)

    def describe(self, operation: Document) -> None:
        schemas = schemas_of(self.table)
        if self.listing is not None:
            order = schemas["order_by"].get("items", schemas["order_by"])
            order["enum"] = [sign + name for name in self.listing.orders for sign in ("", "-")]
        if self.in_body:
            schema = {"type": "object", "properties": schemas, "additionalProperties": False}
            content = {"application/json": {"schema": schema}}
            operation["requestBody"] = {"required": True, "content": content}
        else:
            listed = [{"name": name, "in": "query", "schema": s} for name, s in schemas.items()]
            operation["parameters"] = [*operation.get("parameters", ()), *listed]


@dataclass(frozen=True)
class Manner:
    """How one request is to be answered."""

    is_v2: bool
    search: Search
    fields: list[str]

    def one(self, document: Document, status: int = HTTPStatus.OK) -> Response:
        return self._answer(self._chosen(document), status)

    def created(self, document: Document) -> Response:
        return self.one(document, HTTPStatus.CREATED if self.is_v2 else HTTPStatus.OK)

    def page(self, name: str, found: Found[T], show: Callable[["Manner", T], Document]) -> Response:
        documents = [self._chosen(show(self, each)) for each in found.items]
        return self._answer({name: documents, "total_entries": found.total}, HTTPStatus.OK)

    def _chosen(self, document: Document) -> Document:
        for name in self.fields:
            if name not in document:
                raise not_supported("fields", name, list(document))
        return {name: document[name] for name in self.fields} if self.fields else document

    def _answer(self, document: Document, status: int) -> Response:
        if self.is_v2:
            return Json(document, status)
        # Airflow 2 writes +00:00, and before Python 3.11 `fromisoformat` cannot read a Z.
        return Response(json.dumps(document, default=_iso), status, media_type=Json.media_type)


def _iso(moment: date) -> str:
    return moment.isoformat()


async def _manner(request: Request) -> Manner:
    manner: Manner = request.state.manner
    return manner


View = Annotated[Manner, Depends(_manner)]
Mask = Annotated[list[str] | None, Query()]


def split_commas(texts: list[str]) -> list[str]:
    """Airflow 2's clients send some lists as one value."""
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def unless_any(name: str) -> str | None:
    return None if name == ANY else name


def whole(items: list[T]) -> Found[T]:
    return Found(items, len(items))


def nulls(*names: str) -> Document:
    """Fields that clients require, about things that Headwater does not have or does not keep."""
    return dict.fromkeys(names)


def number_for(name: str) -> int:
    """A stable id for what Headwater knows only by its name."""
    return zlib.crc32(name.encode()) >> 1


def changes_in(body: Body, update_mask: list[str] | None) -> dict[str, Any]:
    """The fields that were sent, or those of them that the mask names."""
    sent = body.model_dump(exclude_unset=True, by_alias=True)
    for name in (masked := split_commas(update_mask or [])):
        if name not in sent:
            raise InvalidError(f"update_mask names {name[:100]!r}, which the body does not set.")
    return {name: sent[name] for name in masked} if masked else sent


def wants_text(request: Request, view: Manner) -> bool:
    """To a caller who accepts anything, Airflow 2 gives text and Airflow 3 gives JSON."""
    accepted = request.headers.get("accept", "")
    if "json" in accepted:
        return False
    return "text/" in accepted or (not view.is_v2 and "*/*" in accepted)
