"""The scheduler's end of the broker. A thread does the talking, so the loop never waits for it."""

import contextlib
import queue
import threading
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.executors.celery_app import (
    PRESENCE_QUEUE,
    TASK_NAME,
    broker_queue,
    broker_trouble,
    celery_app,
)
from headwater.model.remote import Presence, Survey
from headwater.project.broker_urls import broker_label

_PRESENCES_AT_ONCE = 2000


class CeleryBroker:
    def __init__(self, url: str) -> None:
        self.label = broker_label(url)
        self._url, self._app = url, celery_app(url)
        self._outbox: queue.SimpleQueue[tuple[str, str] | frozenset[str] | None]
        self._outbox = queue.SimpleQueue()
        self._surveys: queue.SimpleQueue[Survey] = queue.SimpleQueue()
        self._is_surveying = False
        self._trouble: str | None = None
        self._connection: Any = None
        self._producer: Any = None
        threading.Thread(target=self._serve, name="broker", daemon=True).start()

    def publish(self, queue: str, token: str) -> None:
        self._outbox.put((queue, token))

    def survey(self, queues: Collection[str]) -> Survey | None:
        if self._is_surveying and self._surveys.empty():
            return None
        done = self._surveys.get() if self._is_surveying else None
        self._is_surveying = True
        self._outbox.put(frozenset(queues))
        return done

    def close(self) -> None:
        self._outbox.put(None)

    def _serve(self) -> None:
        while (errand := self._outbox.get()) is not None:
            if isinstance(errand, frozenset):
                found = self._try(self._look, errand) or Survey()
                self._surveys.put(replace(found, trouble=self._trouble))
            # Only a survey tries a broker that is away, or each message would wait its time.
            elif self._trouble is None:
                self._try(self._send, errand)
        self._hang_up()

    def _try(self, action: Any, argument: object) -> Any:
        """A kept connection may have died unseen, so its failure earns a second try."""
        for _ in range(1 if self._connection is None else 2):
            try:
                self._connect()
                result = action(argument)
            except Exception as error:
                self._trouble = broker_trouble(self._url, error)
                self._hang_up()
            else:
                self._trouble = None
                return result
        return None

    def _connect(self) -> None:
        if self._connection is None:
            self._connection = self._app.connection_for_write()
            self._connection.connect()
            self._producer = self._app.amqp.Producer(self._connection.default_channel)

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with contextlib.suppress(Exception):
                connection.collect(socket_timeout=1)

    def _send(self, message: tuple[str, str]) -> None:
        name, token = message
        self._app.send_task(
            TASK_NAME,
            (token,),
            queue=broker_queue(name),
            producer=self._producer,
            argsrepr="(token,)",
            ignore_result=True,
        )

    def _look(self, queues: frozenset[str]) -> Survey:
        channel = self._connection.default_channel
        depths = {name: queue_depth(self._app, channel, broker_queue(name)) for name in queues}
        presences = []
        for _ in range(min(queue_depth(self._app, channel, PRESENCE_QUEUE), _PRESENCES_AT_ONCE)):
            if (message := channel.basic_get(PRESENCE_QUEUE, no_ack=True)) is None:
                break
            with contextlib.suppress(msgspec.DecodeError, ValueError, TypeError):
                presences.append(msgspec.json.decode(message.body, type=Presence))
        return Survey(depths, tuple(presences))


def queue_depth(app: Any, channel: Any, name: str) -> int:
    """It makes the queue, if the broker has lost it."""
    return int(app.amqp.queues[name](channel).queue_declare().message_count)
