"""At most one alarm for each key, in a heap."""

import heapq
from datetime import datetime
from typing import Generic, TypeVar

K = TypeVar("K", int, str)


class Timers(Generic[K]):
    def __init__(self) -> None:
        self._due: dict[K, datetime] = {}
        self._heap: list[tuple[datetime, K]] = []

    def set(self, key: K, when: datetime | None) -> None:
        """Replace the key's alarm; None removes it."""
        if when is None:
            self._due.pop(key, None)
        elif self._due.get(key) != when:
            self._due[key] = when
            heapq.heappush(self._heap, (when, key))
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = sorted((moment, k) for k, moment in self._due.items())

    def earliest(self) -> datetime | None:
        while self._heap and self._due.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: datetime) -> list[K]:
        keys = []
        while (when := self.earliest()) is not None and when <= now:
            keys.append(heapq.heappop(self._heap)[1])
            del self._due[keys[-1]]
        return keys
