"""The HTTP application."""

from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse

from headwater.api.datasets import dataset_routes
from headwater.api.problems import answer_with_problems
from headwater.model.errors import UnavailableError
from headwater.operations.health import scheduler_is_ready
from headwater.operations.logins import Logins
from headwater.store.database import Database


def create_application(database: Database) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(title="Headwater", openapi_url=None, docs_url=None, redoc_url=None)
    answer_with_problems(app)
    app.include_router(dataset_routes(database, Logins(database)))

    @app.api_route("/health", methods=["GET", "HEAD"])
    def health() -> Response:
        try:
            with database.read() as tx:
                return _health(store=True, scheduler=scheduler_is_ready(tx, datetime.now(UTC)))
        except UnavailableError:
            return _health(store=False, scheduler=False)

    return app


def _health(*, store: bool, scheduler: bool) -> Response:
    """In the shape of Airflow's answer, which monitors already read."""
    parts = {"metadatabase": store, "scheduler": scheduler}
    body = {name: {"status": "healthy" if well else "unhealthy"} for name, well in parts.items()}
    return JSONResponse(body, HTTPStatus.OK if scheduler else HTTPStatus.SERVICE_UNAVAILABLE)
