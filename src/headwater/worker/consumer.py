"""The Celery worker. Its one task hands a token to the crew, and is over in a moment.

So no message stays unacknowledged while an attempt runs, and no time-out of a broker can bring it
back. While every slot is in use it takes none, and leaves them to other workers.
"""

import threading
from collections.abc import Sequence
from typing import Any

from celery.worker import WorkController, state
from celery.worker.consumer import Consumer

from headwater.executors.celery_app import TASK_NAME, broker_queue
from headwater.worker.crew import Crew
from headwater.worker.site import Doorbell

_RETRY_SECONDS = 1


class TokenConsumer:
    def __init__(self, app: Any, name: str, queues: Sequence[str], crew: Crew) -> None:
        self._crew, self._bell = crew, Doorbell()
        self._is_consuming = False
        self._consumer: Any = None
        self.failure: Exception | None = None
        """What last broke its connection, until it has another."""
        crew.on_room = self._reconsider_if_paused

        @app.task(name=TASK_NAME, shared=False)  # type: ignore[untyped-decorator]
        def attempt(token: object) -> None:
            self._take(token)

        app.set_default()
        controller = WorkController(
            app=app,
            hostname=f"headwater@{name}",
            queues=[broker_queue(queue) for queue in queues],
            pool_cls="solo",
            concurrency=1,
            consumer_cls=self._consumer_class(),
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._thread = threading.Thread(target=controller.start, name="celery", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        state.should_stop = 0  # type: ignore[assignment]
        self._bell.ring()

    def _consumer_class(self) -> type:
        owner = self

        class Paced(Consumer):
            def ensure_connected(self, conn: Any) -> Any:
                """Celery's own pauses grow to half a minute."""
                return conn.ensure_connection(
                    interval_start=_RETRY_SECONDS,
                    interval_max=_RETRY_SECONDS,
                    callback=state.maybe_shutdown,
                )

            def on_connection_error_after_connected(self, exc: Exception) -> None:
                owner.failure = exc
                super().on_connection_error_after_connected(exc)

            def on_ready(self) -> None:
                super().on_ready()
                owner._connected(self)

        return Paced

    def _connected(self, consumer: Any) -> None:
        self._consumer, self._is_consuming, self.failure = consumer, True, None
        consumer.hub.add_reader(self._bell.descriptor, self._rung)
        self._bell.ring()

    def _take(self, token: object) -> None:
        if isinstance(token, str) and token.isascii() and token.isidentifier():
            self._crew.accept(token)
        self._pace()

    def _reconsider_if_paused(self) -> None:
        if not self._is_consuming:
            self._bell.ring()

    def _rung(self) -> None:
        self._bell.clear()
        self._pace()

    def _pace(self) -> None:
        # Cleared before the look, so that a slot which comes free meanwhile rings the bell.
        was_consuming, self._is_consuming = self._is_consuming, False
        if self._crew.has_room():
            self._is_consuming = True
            if not was_consuming:
                self._consumer.task_consumer.consume()
        elif was_consuming:
            self._consumer.task_consumer.cancel()
