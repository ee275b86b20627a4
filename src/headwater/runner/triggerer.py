"""The one process in which all deferred tasks' triggers, and all asset watchers, wait."""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from headwater.model.assets import ByUri
from headwater.model.errors import UnavailableError
from headwater.model.jobs import CancelTrigger, StartTrigger, TriggerFired
from headwater.model.limits import MAX_XCOM_BYTES
from headwater.runner import job_log
from headwater.runner.channel import SocketChannel
from headwater.runner.tracebacks import reason_of
from headwater.runner.trigger_loading import TriggerClasses
from headwater.sdk import serde
from headwater.sdk.dag_run import DagRun
from headwater.sdk.lazy import Lazy
from headwater.sdk.logs import task_logger
from headwater.sdk.state_stores import AssetStateStoreAccessor
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.triggers.base import (
    BaseEventTrigger,
    BaseTaskEndEvent,
    BaseTrigger,
    TaskEnding,
    TriggerEvent,
)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60.0
CLEANUP_SECONDS = 30.0
SHUTDOWN_SECONDS = 3.0
_REPORTING_THREADS = 16

log = task_logger()
_log_path: contextvars.ContextVar[str | None] = contextvars.ContextVar("log_path", default=None)


def serve(channel: SocketChannel) -> None:
    """Returns when the scheduler has gone."""
    job_log.capture(_append_to_current_log)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    main = loop.create_task(_Triggers(channel).serve())
    while not main.done():
        # A task that some trigger started has called sys.exit, which unwinds the whole loop.
        with contextlib.suppress(SystemExit):
            loop.run_until_complete(main)


def _append_to_current_log(data: bytes) -> None:
    """Opened for each write, so that a waiting trigger holds no descriptor."""
    path = _log_path.get()
    if path is None:
        os.write(2, data)
        return
    descriptor = job_log.open_for_append(path)
    try:
        os.write(descriptor, data)
    finally:
        os.close(descriptor)


class _Triggers:
    def __init__(self, channel: SocketChannel) -> None:
        self._channel = channel
        self._classes = TriggerClasses(channel.settings)
        # Triggers may fill the loop's default pool, and must not hold up each other's events.
        self._reporting = ThreadPoolExecutor(_REPORTING_THREADS)
        self._importing = ThreadPoolExecutor(1)
        self._waiting: dict[str, asyncio.Task[None]] = {}
        self._alive: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        await self._closing.wait()
        for task in self._waiting.values():
            task.cancel()
        if self._alive:
            await asyncio.wait(self._alive, timeout=SHUTDOWN_SECONDS)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            while (order := self._channel.receive(StartTrigger | CancelTrigger)) is not None:
                loop.call_soon_threadsafe(self._obey, order)
        finally:
            loop.call_soon_threadsafe(self._closing.set)

    def _obey(self, order: StartTrigger | CancelTrigger) -> None:
        if earlier := self._waiting.pop(order.key, None):
            earlier.cancel()
        if isinstance(order, StartTrigger):
            task = asyncio.create_task(self._watch(order) if order.asset else self._wait(order))
            self._waiting[order.key] = task
            self._alive.add(task)
            task.add_done_callback(self._alive.discard)

    async def _wait(self, order: StartTrigger) -> None:
        """For a deferred task: report the first event, or why none will come."""
        _log_path.set(order.log_path)
        trigger = None
        try:
            try:
                trigger = await self._build(order)
                result = TriggerFired(order.key, payload=await _first_payload(trigger))
                log.info("%s has fired.", type(trigger).__name__)
            except BaseException as error:
                _raise_if_cancelled(error)
                log.error("The trigger failed.", exc_info=error)
                result = TriggerFired(order.key, error=reason_of(error))
            if self._waiting.get(order.key) is asyncio.current_task():
                del self._waiting[order.key]
            await self._report(result)
        except asyncio.CancelledError:
            # After a restart the same wait goes on, so what it waits for must be left running.
            if trigger and not self._closing.is_set():
                await _tidy(trigger.on_kill)
        finally:
            if trigger:
                await _tidy(trigger.cleanup)

    async def _watch(self, order: StartTrigger) -> None:
        """For an asset: report every event, and start the trigger again whenever it ends."""
        _log_path.set(order.log_path)
        pause_seconds = FIRST_PAUSE_SECONDS
        while True:
            trigger = None
            try:
                trigger = await self._build(order)
                async with _events(trigger) as events:
                    async for event in events:
                        await self._report(TriggerFired(order.key, payload=_payload(event)))
                        pause_seconds = FIRST_PAUSE_SECONDS
            except BaseException as error:
                _raise_if_cancelled(error)
                log.error(
                    "The watcher failed, and restarts in %g s.", pause_seconds, exc_info=error
                )
                await self._report(TriggerFired(order.key, error=reason_of(error)))
            finally:
                if trigger:
                    await _tidy(trigger.cleanup)
            await asyncio.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, LONGEST_PAUSE_SECONDS)

    async def _build(self, order: StartTrigger) -> BaseTrigger:
        """Imported in a thread, since that may take seconds."""
        cls = await asyncio.get_running_loop().run_in_executor(
            self._importing, contextvars.copy_context().run, self._classes.find, order.trigger
        )
        trigger = cls(**serde.loads(order.trigger.kwargs))
        trigger.trigger_id = order.key
        if (run := order.run) and (instance := order.instance):
            trigger.task_instance = Lazy(lambda: TaskInstance(DagRun(run), instance))
        if order.asset and isinstance(trigger, BaseEventTrigger):
            trigger.asset_state_store = AssetStateStoreAccessor(ByUri(order.asset.uri))
        return trigger

    async def _report(self, result: TriggerFired) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                return await loop.run_in_executor(self._reporting, self._channel.ask, result)
            except UnavailableError:
                await asyncio.sleep(FIRST_PAUSE_SECONDS)


def _raise_if_cancelled(error: BaseException) -> None:
    """Whatever a trigger makes of being cancelled. A CancelledError of its own is a failure."""
    task = asyncio.current_task()
    if isinstance(error, GeneratorExit):
        raise error
    if task and task.cancelling():
        raise asyncio.CancelledError from None


@contextlib.asynccontextmanager
async def _events(trigger: BaseTrigger) -> AsyncIterator[AsyncIterator[Any]]:
    events: Any
    if isinstance(trigger, BaseEventTrigger) and trigger.shared_stream_key() is not None:
        events = trigger.filter_shared_stream(trigger.open_shared_stream(trigger.serialize()[1]))
    else:
        events = trigger.run()
    if not hasattr(events, "__anext__"):
        getattr(events, "close", lambda: None)()
        raise TypeError(
            f"{type(trigger).__name__}.run must be an `async def` that yields TriggerEvent objects."
        )
    try:
        yield events
    finally:
        if hasattr(events, "aclose"):
            await _tidy(events.aclose)


async def _first_payload(trigger: BaseTrigger) -> str:
    async with _events(trigger) as events:
        async for event in events:
            return _payload(event)
    raise RuntimeError(f"{type(trigger).__name__} ended without yielding a TriggerEvent.")


def _payload(event: object) -> str:
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    if not isinstance(event, TriggerEvent):
        raise TypeError(f"A trigger must yield TriggerEvent objects, not {type(event).__name__}.")
    value = event.payload
    if isinstance(event, BaseTaskEndEvent):
        value = TaskEnding(event.task_instance_state, event.xcoms or {})
    try:
        text = serde.dumps(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The payload of its event cannot be stored: {error}.") from None
    if len(text) > MAX_XCOM_BYTES:
        raise ValueError(f"The payload of its event is past the limit of {MAX_XCOM_BYTES:,} bytes.")
    return text


async def _tidy(step: Callable[[], Awaitable[None]]) -> None:
    try:
        async with asyncio.timeout(CLEANUP_SECONDS):
            await step()
    except (Exception, SystemExit):
        log.exception("The trigger's %s failed.", step.__name__)
