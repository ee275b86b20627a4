"""Counting what the scheduler announces."""

from bisect import bisect_left
from collections import Counter

from headwater.model.happenings import Happening, RunEnded, TaskEnded, TaskStarted
from headwater.model.metrics import HAND_OFF_BOUNDS_SECONDS, Tally


class Tallier:
    def __init__(self) -> None:
        self._hand_offs = list(Tally().hand_offs)
        self._hand_off_seconds = 0.0
        self._runs: Counter[str] = Counter()
        self._attempts: Counter[str] = Counter()

    def count(self, happening: Happening) -> None:
        if isinstance(happening, TaskEnded):
            self._attempts[happening.instance.state.value] += 1
        elif isinstance(happening, RunEnded):
            self._runs[happening.run.state.value] += 1
        elif isinstance(happening, TaskStarted) and happening.hand_off_seconds is not None:
            # The event may have been stamped by a machine whose clock is ahead.
            seconds = max(happening.hand_off_seconds, 0.0)
            self._hand_offs[bisect_left(HAND_OFF_BOUNDS_SECONDS, seconds)] += 1
            self._hand_off_seconds += seconds

    def tally(self) -> Tally:
        hand_offs = tuple(self._hand_offs)
        return Tally(hand_offs, self._hand_off_seconds, dict(self._runs), dict(self._attempts))
