"""Looking for changes that nobody reported, a little at a time, so that no hand-off waits."""

import functools
import time
from collections.abc import Callable, Iterator

from headwater.executors.reactor import Reactor, Timer

_SLICE_SECONDS = 0.0005


class Poll:
    def __init__(
        self, reactor: Reactor, looks: Callable[[], Iterator[bool]], on_change: Callable[[], None]
    ) -> None:
        """Each of the `looks` is quick, and says whether it found a change."""
        self._reactor, self._looks, self._on_change = reactor, looks, on_change
        self._timer: Timer | None = None
        self._pause_seconds = 0.0

    def every(self, pause_seconds: float) -> None:
        """From now. A round that is under way is given up."""
        if self._timer is not None:
            self._timer.cancel()
        self._pause_seconds = pause_seconds
        self._go_on(self._looks(), pause_seconds)

    def _go_on(self, looks: Iterator[bool], delay_seconds: float) -> None:
        self._timer = self._reactor.after(delay_seconds, functools.partial(self._look, looks))

    def _look(self, looks: Iterator[bool]) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        while (has_changed := next(looks, None)) is False:
            if time.monotonic() >= deadline:
                self._go_on(looks, 0.0)
                return
        self.every(self._pause_seconds)
        if has_changed:
            self._on_change()
