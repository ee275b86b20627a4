"""A sender as the API's docs ask for one: it repeats a post, with its key, until it is answered."""

import itertools
import queue
import threading
import time
from collections import Counter
from collections.abc import Sequence

import httpx

from tools.chaos.workload import Event

_THREADS = 4
_TIMEOUT_SECONDS = 2.0
"""Short, so that some posts are given up and repeated after the server has stored them."""
_RETRY_SECONDS = 0.1


class Client:
    def __init__(self, urls: Sequence[str], token: str) -> None:
        self.acknowledged: dict[Event, int] = {}
        self.setbacks: Counter[str] = Counter()
        """Why posts had to be repeated."""
        self.refusals: list[str] = []
        """Answers that are neither a success nor "try again"."""
        self._urls = itertools.cycle(urls)
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"}, timeout=_TIMEOUT_SECONDS, trust_env=False
        )
        self._queue: queue.SimpleQueue[Sequence[Event]] = queue.SimpleQueue()
        self._sent, self._closed = 0, False
        for _ in range(_THREADS):
            threading.Thread(target=self._work, daemon=True).start()

    @property
    def unanswered(self) -> int:
        return self._sent - len(self.acknowledged)

    def send(self, *events: Event) -> None:
        """In one commit, and in the background."""
        self._sent += len(events)
        self._queue.put(events)

    def get(self, path: str) -> dict | None:
        try:
            response = self._http.get(next(self._urls) + path, timeout=30)
        except httpx.TransportError:
            return None
        return response.json() if response.is_success else None

    def close(self) -> None:
        self._closed = True

    def _work(self) -> None:
        while events := self._queue.get():
            while not self._closed and not self._post(events):
                time.sleep(_RETRY_SECONDS)

    def _post(self, events: Sequence[Event]) -> bool:
        bodies = [
            {"uri": f"chaos://{asset}", "extra": {"key": key}, "idempotency_key": key}
            for asset, key in events
        ]
        is_batch = len(events) > 1
        url = f"{next(self._urls)}/api/headwater/events{'/batch' * is_batch}"
        try:
            response = self._http.post(url, json={"events": bodies} if is_batch else bodies[0])
        except httpx.TransportError as error:
            self.setbacks[type(error).__name__] += 1
            return False
        if not response.is_success:
            self.setbacks[str(response.status_code)] += 1
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                self.refusals.append(f"{response.status_code} {response.text[:200]}")
            return False
        stored = response.json()["events"] if is_batch else [response.json()]
        self.acknowledged.update(zip(events, (each["id"] for each in stored), strict=True))
        return True
