"""The HTTP application."""

from collections.abc import Sequence

from fastapi import APIRouter, FastAPI

from headwater.api import health, metrics, signing_in
from headwater.api.credentials import login_shuttle
from headwater.api.gate import Gate
from headwater.api.own import commands
from headwater.api.posting import event_shuttle
from headwater.api.problems import ErrorPage, answer_with_problems
from headwater.api.routers import REST_ROUTERS
from headwater.api.shortcut import Shortcut
from headwater.api.worker_door import WorkerDoor
from headwater.model.settings import Settings
from headwater.operations.logins import Logins
from headwater.store.database import Database

ROUTERS = (
    health.router,
    metrics.router,
    signing_in.router,
    commands.router,
    *REST_ROUTERS,
)


def create_application(
    database: Database,
    settings: Settings,
    pages: Sequence[APIRouter] = (),
    error_page: ErrorPage | None = None,
) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(title="Headwater", openapi_url=None, docs_url=None, redoc_url=None)
    app.state.database, app.state.settings, app.state.logins = database, settings, Logins(database)
    app.state.event_shuttle = event_shuttle(database)
    app.state.login_shuttle = login_shuttle(database, app.state.logins)
    app.state.is_stopping = lambda: False
    answer_with_problems(app, error_page)
    for router in (*ROUTERS, *pages):
        app.include_router(router)
    app.add_middleware(Shortcut)
    app.add_middleware(Gate, application=app)
    app.add_middleware(WorkerDoor, application=app)
    return app
