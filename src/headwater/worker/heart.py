"""A worker's heartbeats, whose answers say which of its attempts are to be killed."""

import contextlib
import threading
import time
from collections.abc import Callable

from headwater.model.errors import HeadwaterError
from headwater.model.remote import PRESENCE, Beat
from headwater.worker.errand import Errand
from headwater.worker.site import Site

_TOKENS_PER_BEAT = 200
"""They fit in a body that a server reads before it knows the sender."""
_TICK_SECONDS = 0.5
_IDLE_TIMEOUT_SECONDS = 2.0
"""A first real heartbeat may be waiting behind it."""


class Heart:
    def __init__(
        self, site: Site, errands: Callable[[], list[Errand]], fence: Callable[[Errand], None]
    ) -> None:
        self._site, self._errands, self._fence = site, errands, fence
        threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True).start()

    def _keep_beating(self) -> None:
        """With no attempt to speak for, it still finds out whether a server can be reached."""
        last_beat = -PRESENCE.total_seconds()
        while True:
            claimed = [each for each in self._errands() if each.beat_seconds is not None]
            every = filter(None, (each.beat_seconds for each in claimed))
            pause_seconds = min(every, default=PRESENCE.total_seconds())
            if time.monotonic() - last_beat >= pause_seconds:
                last_beat = time.monotonic()
                for start in range(0, len(claimed) or 1, _TOKENS_PER_BEAT):
                    self._beat(claimed[start : start + _TOKENS_PER_BEAT], pause_seconds)
            if self._site.closed.wait(_TICK_SECONDS):
                return

    def _beat(self, errands: list[Errand], pause_seconds: float) -> None:
        beat = Beat(tuple(each.token for each in errands))
        timeout_seconds = 2 * pause_seconds if errands else _IDLE_TIMEOUT_SECONDS
        with contextlib.suppress(HeadwaterError):
            answers = self._site.servers.call("", beat, timeout_seconds)
            for errand, may_go_on in zip(errands, answers, strict=False):
                if not may_go_on:
                    self._site.chores.add(self._fence, errand)
