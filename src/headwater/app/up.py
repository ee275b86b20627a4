"""Everything in one command: the scheduler, its tasks and the HTTP server."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from headwater.app.leadership import Leadership
from headwater.app.server.fork import ServerFork
from headwater.app.server.process import ServerProcess
from headwater.app.server.welcome import Ready, prepare_welcome
from headwater.app.signals import StopRequests, stop_requests
from headwater.app.stores import make_folder, open_store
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
        leadership = Leadership(settings, database, executor, listener, is_alone=True)
        stack.enter_context(closing(leadership))
        while leadership.scheduler is None:
            leadership.step([stops.descriptor])
            if stops.count():
                return
        server = stack.enter_context(closing(ServerProcess(settings, fork)))
        keep_pauses_short()
        _start_first_task(leadership, server, stops)
        if not stops.count():
            server.keep_running()
            on_ready(prepare_welcome(settings, database, server.url))
            leadership.declare_ready()
        while not stops.count():
            leadership.step([stops.descriptor])
            if (code := server.keep_running()) is not None:
                message = f"The HTTP server ended with code {code}, and was restarted."
                listener(Trouble(datetime.now(UTC), message))
        leadership.drain(stops)


def _start_first_task(leadership: Leadership, server: ServerProcess, stops: StopRequests) -> None:
    """The server's imports and the admin's password would take a core from it, so they wait."""
    while leadership.scheduler and not leadership.scheduler.is_loaded and not stops.count():
        server.start_if_called()
        leadership.step([stops.descriptor])
    deadline = time.monotonic() + _FIRST_FORK_SECONDS
    while leadership.scheduler and leadership.scheduler.awaits_a_first_fork and not stops.count():
        if time.monotonic() > deadline:
            return
        leadership.step([stops.descriptor])
