"""The HTTP server's process: `python -m headwater.cli.up_server <listening descriptor>`.

Its settings are the first line of standard input. It ends when that input does, so it cannot
outlive its parent, however the parent ends.
"""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from headwater.api.application import create_application
from headwater.api.own.commands import CommandRunner
from headwater.app.json_logs import log_as_json
from headwater.app.server.connections import PROTOCOL
from headwater.app.server.pulse import pulsing
from headwater.app.stores import open_store
from headwater.model.base import decode
from headwater.model.settings import Settings
from headwater.store.database import Database
from headwater.system.collector import collect_seldom
from headwater.web.routers import PAGES
from headwater.web.site import Site
from headwater.web.visits import error_page

_GRACE_SECONDS = 2


class QuietServer(uvicorn.Server):
    """It wakes once a second, for the `Date` header, where uvicorn's own does ten times."""

    _should_exit = False
    _wake: Callable[[], object] | None = None

    @property
    def should_exit(self) -> bool:
        return self._should_exit

    @should_exit.setter
    def should_exit(self, value: bool) -> None:
        self._should_exit = value
        if self._wake is not None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._wake()

    async def main_loop(self) -> None:
        woken, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: loop.call_soon_threadsafe(woken.set)
        while not await self.on_tick(0):
            loop.call_later(1, woken.set)
            await woken.wait()
            woken.clear()


def application_for(database: Database, settings: Settings) -> FastAPI:
    app = create_application(database, settings, PAGES, error_page)
    app.state.site = Site(database, settings)
    return app


def server_config(app: ASGIApp, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        http=PROTOCOL,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=list(settings.trusted_proxies),
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )


def serve(settings: Settings, listener: socket.socket, command_runner: CommandRunner) -> None:
    if settings.log_format == "json":
        log_as_json()
    with contextlib.closing(open_store(settings)) as database, pulsing(database):
        app = application_for(database, settings)
        app.state.command_runner = command_runner
        server = QuietServer(server_config(app, settings))
        app.state.is_stopping = app.state.site.signal.is_stopping = lambda: server.should_exit
        threading.Thread(target=_stop_at_end_of_input, args=(server,), daemon=True).start()
        # Otherwise each full collection walks every imported module, in the middle of a request.
        gc.freeze()
        collect_seldom()
        server.run([listener])


def _stop_at_end_of_input(server: uvicorn.Server) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    server.should_exit = True


def main(command_runner: CommandRunner) -> None:
    # uvicorn raises a Ctrl-C again once it has stopped, which would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if line := sys.stdin.buffer.readline():
        serve(decode(line, Settings), socket.socket(fileno=int(sys.argv[1])), command_runner)
