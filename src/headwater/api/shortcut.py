"""A short way to the routes that post one event, which come by the thousand.

Finding a route and solving its dependencies cost FastAPI more than the event costs the store. This
calls the same function directly. A request with a query or a faulty body goes the long way, which
words its refusal.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from headwater.api.access import poster
from headwater.api.addresses import route_path
from headwater.api.airflow import events as airflow
from headwater.api.airflow.views import V1, V2, Manner
from headwater.api.gate import replaying
from headwater.api.inputs import Body
from headwater.api.own import events as own
from headwater.api.own.answers import PREFIX
from headwater.model.errors import InvalidError
from headwater.model.searches import Search

_ROUTES: dict[str, tuple[type[Body], Callable[..., Awaitable[Response]]]] = {
    f"{PREFIX}/events": (own.NewEventBody, own.post_event),
    f"{V1}/datasets/events": (
        airflow.DatasetEventBody,
        partial(airflow.post_dataset_event, view=Manner(False, Search(), [])),
    ),
    f"{V2}/assets/events": (
        airflow.AssetEventBody,
        partial(airflow.post_asset_event, view=Manner(True, Search(), [])),
    ),
}


class Shortcut:
    """It lies inside the gate."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_plain_post = scope.get("method") == "POST" and not scope["query_string"]
        if not is_plain_post or (route := _ROUTES.get(route_path(scope))) is None:
            return await self._app(scope, receive, send)
        (kind, endpoint), request = route, Request(scope, receive)
        sent = await request.body()
        try:
            body = kind.model_validate(sent)
        except (ValidationError, InvalidError):
            return await self._app(scope, replaying(sent, receive), send)
        caller, key = await poster(request), request.headers.get("idempotency-key")
        response = await endpoint(request=request, body=body, caller=caller, key=key)
        return await response(scope, receive, send)
