"""Everything in one command: the scheduler, its tasks and the HTTP server."""

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.app.server_process import ServerProcess
from headwater.app.signals import StopRequests, stop_requests
from headwater.executors.local import LocalExecutor
from headwater.model.base import Record
from headwater.model.happenings import Happening, Trouble
from headwater.model.runs import DagStatus
from headwater.model.settings import Settings

if TYPE_CHECKING:
    from headwater.app.peer_process import PeerProcess
    from headwater.scheduler.loop import Scheduler
    from headwater.store.database import Database

_FIRST_FORK_SECONDS = 0.5


class Ready(Record, frozen=True):
    url: str
    generated_password: str | None
    dags: tuple[str, ...]
    paused: tuple[str, ...]
    sign_in_link: str


def up(
    settings: Settings,
    *,
    listener: Callable[[Happening], None],
    on_ready: Callable[[Ready], None],
) -> None:
    """Returns once it has been asked to stop, and has."""
    with ExitStack() as stack:
        stops = stack.enter_context(stop_requests())
        executor = stack.enter_context(closing(LocalExecutor(settings, watch=True)))
        # Imported only now, so that the runner's own imports go on meanwhile on another core.
        from headwater.app.peer_process import PeerProcess
        from headwater.app.stores import make_folder, open_store
        from headwater.operations.answers import answer
        from headwater.scheduler.loop import Scheduler

        make_folder(Path(settings.home))
        database = stack.enter_context(closing(open_store(settings, create=True)))
        if settings.openlineage_url:
            from headwater.app.lineage import LineageQueue

            listener = stack.enter_context(closing(LineageQueue(settings, listener)))
        scheduler = Scheduler(settings, database, executor, answer, listener)
        stack.enter_context(closing(scheduler))
        server = stack.enter_context(closing(ServerProcess(settings)))
        peers = stack.enter_context(closing(PeerProcess(settings, database)))
        gc.freeze()
        _start_first_task(scheduler, server, stops)
        if not stops.count():
            server.keep_running()
            on_ready(_prepare(settings, database, server.url))
            scheduler.declare_ready()
        _serve(scheduler, server, peers, stops, listener)


def _start_first_task(scheduler: "Scheduler", server: ServerProcess, stops: StopRequests) -> None:
    """The server's imports and the admin's password would take a core from it, so they wait."""
    while not scheduler.is_loaded and not stops.count():
        server.start_if_called()
        scheduler.step([stops.descriptor])
    deadline = time.monotonic() + _FIRST_FORK_SECONDS
    while scheduler.awaits_a_first_fork and time.monotonic() < deadline and not stops.count():
        scheduler.step([stops.descriptor])


def _prepare(settings: Settings, database: "Database", url: str) -> Ready:
    """The password is made only when it can be shown."""
    from headwater.operations.logins import ADMIN, ensure_admin
    from headwater.operations.sessions import first_admin, sign_in_link
    from headwater.project.addresses import public_url
    from headwater.store.dags import list_dags

    with database.write() as tx:
        password = ensure_admin(tx, settings.admin_password)
        link = sign_in_link(
            tx, public_url(settings, url), first_admin(tx, ADMIN), datetime.now(UTC)
        )
        dags = [dag for dag in list_dags(tx) if dag.status is DagStatus.LOADED]
    paused = tuple(dag.dag_id for dag in dags if dag.paused)
    return Ready(url, password, tuple(dag.dag_id for dag in dags), paused, link)


def _serve(
    scheduler: "Scheduler",
    server: ServerProcess,
    peers: "PeerProcess",
    stops: StopRequests,
    listener: Callable[[Happening], None],
) -> None:
    def say(message: str) -> None:
        listener(Trouble(datetime.now(UTC), message))

    while not stops.count():
        scheduler.step([stops.descriptor])
        if (code := server.keep_running()) is not None:
            say(f"The HTTP server ended with code {code}, and was restarted.")
        if (code := peers.keep_running()) is not None:
            say(f"The process for peers ended with code {code}, and was restarted.")
    scheduler.drain()
    if scheduler.busy_processes and stops.count() == 1:
        say(f"Waiting for running tasks ({scheduler.busy_processes}). Ctrl-C again stops at once.")
    while scheduler.busy_processes and stops.count() == 1:
        scheduler.step([stops.descriptor])
