"""The HTTP server alone. It needs the store, and neither the DAG files nor a scheduler's home."""

import gc
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus

import uvicorn
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from headwater.api.own.commands import CommandRunner
from headwater.api.problems import problem
from headwater.app.server.port import open_port
from headwater.app.server.pulse import pulsing
from headwater.app.server.serving import QuietServer, application_for, server_config
from headwater.app.server.welcome import Ready, prepare_welcome
from headwater.app.stores import await_store, store_of
from headwater.model.errors import UnavailableError
from headwater.model.happenings import Happening, Trouble
from headwater.model.settings import Settings
from headwater.operations.installation import key_problem, with_leaders_project
from headwater.store.database import Database
from headwater.system.collector import collect_seldom

_FOLLOW_SECONDS = 2.0


class _Door:
    """Answers 503 until the store has been opened, so that a proxy sends callers elsewhere."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self.is_open = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.is_open:
            await self._app(scope, receive, send)
            return
        detail = "The store cannot be reached at the moment. Try again."
        closed = problem(HTTPStatus.SERVICE_UNAVAILABLE, detail, headers={"Retry-After": "1"})
        await closed(scope, receive, send)


def serve_alone(
    settings: Settings,
    command_runner: CommandRunner,
    *,
    has_project: bool,
    listener: Callable[[Happening], None],
    on_ready: Callable[[Ready], None],
) -> None:
    """Returns once it has been asked to stop. Without a project, it follows the leader's."""

    def say(message: str) -> None:
        listener(Trouble(datetime.now(UTC), message))

    port, url = open_port(settings)
    with port, closing(store_of(settings, create=True)) as database, pulsing(database):
        app = application_for(database, settings)
        door = _Door(app)
        server = QuietServer(server_config(door, settings))
        app.state.command_runner = command_runner
        app.state.is_stopping = app.state.site.signal.is_stopping = lambda: server.should_exit

        def open_door() -> None:
            if not has_project:
                _follow_project(app, database, settings)
            lack = key_problem(database)
            ready = prepare_welcome(settings, database, url)
            door.is_open = True
            on_ready(ready)
            if lack:
                say(lack)

        def attend() -> None:
            await_store(database, open_door, say, lambda: server.should_exit)
            while not has_project and not server.should_exit:
                time.sleep(_FOLLOW_SECONDS)
                try:
                    _follow_project(app, database, settings)
                except UnavailableError:
                    continue

        _run_beside(server, attend, lambda: server.run([port]))


def _follow_project(app: FastAPI, database: Database, own: Settings) -> None:
    with database.read() as tx:
        app.state.settings = app.state.site.settings = with_leaders_project(tx, own)


def _run_beside(server: uvicorn.Server, duty: Callable[[], None], run: Callable[[], None]) -> None:
    """If the duty fails, as on a store from a newer release, the server stops with its error."""
    failures: list[Exception] = []

    def stop(*_: object) -> None:
        server.should_exit = True

    def guarded() -> None:
        try:
            duty()
        except Exception as error:
            failures.append(error)
            stop()

    # uvicorn raises the signal again once it has stopped, which must not end the process.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    gc.freeze()
    collect_seldom()
    threading.Thread(target=guarded, name="store", daemon=True).start()
    run()
    if failures:
        raise failures[0]
