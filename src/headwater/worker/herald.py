"""Telling the scheduler, through the broker, that this worker is there."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from headwater.executors.broker import queue_depth
from headwater.executors.celery_app import PRESENCE_QUEUE, broker_trouble
from headwater.model.base import encode
from headwater.model.remote import PRESENCE, Presence
from headwater.worker.site import Say

_MAX_UNREAD = 1000
"""With no scheduler to read them, they are thrown away at this many."""
_RETRY_SECONDS = 1.0
_FAREWELL_SECONDS = 2.0


class Herald:
    def __init__(self, app: Any, url: str, presence: Callable[[], Presence], say: Say) -> None:
        self._app, self._url, self._presence, self._say = app, url, presence, say
        self._changed = threading.Event()
        self._is_in_trouble = False
        self._thread = threading.Thread(target=self._serve, name="herald", daemon=True)
        self._thread.start()

    def announce(self) -> None:
        self._changed.set()

    def await_farewell(self) -> None:
        """It ends once it has told of a presence that is `stopped`."""
        self.announce()
        self._thread.join(0 if self._is_in_trouble else _FAREWELL_SECONDS)

    def _serve(self) -> None:
        while True:
            connection = self._app.connection_for_write()
            try:
                connection.connect()
                return self._keep_telling(connection.default_channel)
            except Exception as error:
                if not self._is_in_trouble:
                    self._say("warning", f"{broker_trouble(self._url, error)} The worker waits.")
                self._is_in_trouble = True
            finally:
                with contextlib.suppress(Exception):
                    connection.collect(socket_timeout=1)
            self._changed.wait(_RETRY_SECONDS)
            self._changed.clear()

    def _keep_telling(self, channel: Any) -> None:
        producer = self._app.amqp.Producer(channel)
        while True:
            self._changed.clear()
            presence = self._presence()
            if queue_depth(self._app, channel, PRESENCE_QUEUE) >= _MAX_UNREAD:
                channel.queue_purge(PRESENCE_QUEUE)
            producer.publish(
                encode(presence).decode(),
                exchange="",
                routing_key=PRESENCE_QUEUE,
                content_type="application/json",
                content_encoding="utf-8",
                delivery_mode=1,
            )
            if self._is_in_trouble:
                self._is_in_trouble = False
                self._say("info", "The broker is back.")
            if presence.stopped:
                # Its answer shows that the broker has the farewell.
                queue_depth(self._app, channel, PRESENCE_QUEUE)
                return
            self._changed.wait(PRESENCE.total_seconds())
