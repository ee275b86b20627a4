"""A worker: the runner's processes, a Celery consumer, and HTTP to the servers."""

import gc
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from headwater.app.signals import StopRequests, stop_requests
from headwater.executors.celery_app import broker_trouble, celery_app
from headwater.executors.local import LocalExecutor
from headwater.model.errors import HeadwaterError, InvalidError
from headwater.model.remote import Presence
from headwater.model.settings import Settings
from headwater.worker.crew import Crew
from headwater.worker.herald import Herald
from headwater.worker.servers import Servers
from headwater.worker.site import Say, Site
from headwater.worker.spool import Spool

_LOOK_SECONDS = 2.5


def work(
    settings: Settings,
    name: str,
    queues: Sequence[str],
    concurrency: int,
    *,
    say: Say,
    on_ready: Callable[[], None],
) -> None:
    """Returns once it has been asked to stop, and has."""
    broker_url = _require_addresses(settings)
    app = celery_app(broker_url)
    from headwater.worker.consumer import TokenConsumer

    def on_trouble(trouble: str | None) -> None:
        if trouble is None:
            say("info", "A server answers again.")
        else:
            say("warning", f"{trouble} The worker waits, and keeps its results.")

    with ExitStack() as stack:
        stops = stack.enter_context(stop_requests())
        spool = stack.enter_context(closing(Spool(settings.home)))
        executor = stack.enter_context(closing(LocalExecutor(settings, watch=False, scan=False)))
        servers = Servers(settings.server_url, on_trouble)
        site = Site(spool.id, name, settings, executor, servers, say)

        on_ready()
        farewell = stack.enter_context(ExitStack())
        crew = stack.enter_context(closing(Crew(site, spool, concurrency)))
        consumer = TokenConsumer(app, name, queues, crew)

        def presence() -> Presence:
            about = (spool.id, name, tuple(queues), concurrency, os.getpid())
            deaf = broker_trouble(broker_url, error) if (error := consumer.failure) else None
            stages = (site.stopping.is_set(), site.closed.is_set())
            return Presence(*about, *stages, servers.trouble or deaf)

        herald = Herald(app, broker_url, presence, say)
        farewell.callback(herald.await_farewell)
        gc.freeze()
        while not stops.count() and consumer.is_alive:
            crew.step([stops.descriptor], _LOOK_SECONDS)
        has_failed = not stops.count()
        consumer.stop()
        crew.drain()
        herald.announce()
        _finish(crew, stops, say)
    if has_failed:
        raise HeadwaterError("Celery's consumer stopped by itself, so the worker has too.")


def _require_addresses(settings: Settings) -> str:
    if settings.broker_url is None:
        raise InvalidError(
            "A worker needs the setting broker_url, such as redis://host:6379/0. "
            "Set HEADWATER_BROKER_URL, here and for the scheduler."
        )
    if not settings.server_url:
        raise InvalidError(
            "A worker needs the setting server_url, such as http://host:8080. "
            "Give --server-url, or set HEADWATER_SERVER_URL."
        )
    return settings.broker_url


def _finish(crew: Crew, stops: StopRequests, say: Say) -> None:
    if len(crew) and stops.count() < 2:
        say("info", f"Waiting for running tasks ({len(crew)}). Ctrl-C again stops at once.")
    while len(crew) and stops.count() < 2:
        crew.step([stops.descriptor], _LOOK_SECONDS)
