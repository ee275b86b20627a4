"""Everything in one command: the scheduler, its tasks and the HTTP server."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from headwater.app.office import Office
from headwater.app.server_fork import ServerFork
from headwater.app.server_process import ServerProcess
from headwater.app.signals import StopRequests, stop_requests
from headwater.app.stores import make_folder, open_store
from headwater.app.welcome import Ready, prepare_welcome
from headwater.executors.followed import FollowedExecutor
from headwater.model.happenings import Happening, Trouble
from headwater.model.settings import Settings
from headwater.system.collector import keep_pauses_short

_FIRST_FORK_SECONDS = 0.5


def up(
    settings: Settings,
    fork: ServerFork | None,
    *,
    listener: Callable[[Happening], None],
    on_ready: Callable[[Ready], None],
) -> None:
    """Returns once it has been asked to stop, and has."""
    with ExitStack() as stack:
        stops = stack.enter_context(stop_requests())
        executor = stack.enter_context(closing(FollowedExecutor(settings, watch=True)))
        make_folder(Path(settings.home))
        database = stack.enter_context(closing(open_store(settings, create=True)))
        if settings.openlineage_url:
            from headwater.app.lineage import LineageQueue

            listener = stack.enter_context(closing(LineageQueue(settings, listener)))
        office = Office(settings, database, executor, listener, is_alone=True)
        stack.enter_context(closing(office))
        while office.scheduler is None:
            office.step([stops.descriptor])
            if stops.count():
                return
        server = stack.enter_context(closing(ServerProcess(settings, fork)))
        keep_pauses_short()
        _start_first_task(office, server, stops)
        if not stops.count():
            server.keep_running()
            on_ready(prepare_welcome(settings, database, server.url))
            office.declare_ready()
        while not stops.count():
            office.step([stops.descriptor])
            if (code := server.keep_running()) is not None:
                message = f"The HTTP server ended with code {code}, and was restarted."
                listener(Trouble(datetime.now(UTC), message))
        office.drain(stops)


def _start_first_task(office: Office, server: ServerProcess, stops: StopRequests) -> None:
    """The server's imports and the admin's password would take a core from it, so they wait."""
    while office.scheduler and not office.scheduler.is_loaded and not stops.count():
        server.start_if_called()
        office.step([stops.descriptor])
    deadline = time.monotonic() + _FIRST_FORK_SECONDS
    while office.scheduler and office.scheduler.awaits_a_first_fork and not stops.count():
        if time.monotonic() > deadline:
            return
        office.step([stops.descriptor])
