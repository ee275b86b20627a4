"""Waiting on descriptors and timers, on the caller's thread."""

import heapq
import selectors
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field


@dataclass(order=True, slots=True)
class Timer:
    due: float
    action: Callable[[], None] | None = field(compare=False)

    def cancel(self) -> None:
        self.action = None


class Reactor:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timers: list[Timer] = []

    def watch(self, descriptor: int, ready: Callable[[], None], *, writes: bool = False) -> None:
        """Call `ready` when the descriptor is readable or, with `writes`, writable."""
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writes else 0)
        if descriptor in self._selector.get_map():
            self._selector.modify(descriptor, events, ready)
        else:
            self._selector.register(descriptor, events, ready)

    def forget(self, descriptor: int) -> None:
        if descriptor in self._selector.get_map():
            self._selector.unregister(descriptor)

    def after(self, delay_seconds: float, action: Callable[[], None]) -> Timer:
        timer = Timer(time.monotonic() + delay_seconds, action)
        heapq.heappush(self._timers, timer)
        return timer

    def turn(self, timeout_seconds: float, also: Collection[int] = ()) -> bool:
        """Wait once, and do what is ready or due. True if a descriptor in `also` is readable."""
        while self._timers and self._timers[0].action is None:
            heapq.heappop(self._timers)
        if self._timers:
            timeout_seconds = min(timeout_seconds, self._timers[0].due - time.monotonic())
        others = set(also)
        try:
            for descriptor in others:
                self._selector.register(descriptor, selectors.EVENT_READ)
            ready = self._selector.select(min(max(timeout_seconds, 0), 3600))
        finally:
            for descriptor in others:
                self.forget(descriptor)
        now = time.monotonic()
        for key, _ in ready:
            if key.data is not None:
                key.data()
        # Timers come second: an answer that has arrived is not late, however busy the caller was.
        while self._timers and self._timers[0].due <= now:
            if (action := heapq.heappop(self._timers).action) is not None:
                action()
        return any(key.data is None for key, _ in ready)

    def close(self) -> None:
        self._timers.clear()
        self._selector.close()
