"""Virtual time, the one source of chance, and the trace of all that happened."""

import heapq
import itertools
import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

START = datetime(2030, 1, 1, 11, 59, 45, tzinfo=UTC)
"""Shortly before a full minute, so that crons fire."""


class Violation(BaseException):
    """A promise was broken. It is no `Exception`, so the product cannot catch it."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


class Timeline:
    """`seconds` only goes forward, as a monotonic clock does. `now` is the wall clock."""

    def __init__(self, seed, tracing):
        self.rng = random.Random(seed)
        self.counts = Counter()
        self.trace = [] if tracing else None
        self.now = START
        self.rates = {}
        """The chance of each kind of fault, wherever it could strike. Empty once they stop."""
        self._microseconds = 0
        self._latest = START
        self._agenda = []
        self._order = itertools.count()

    @property
    def seconds(self):
        return self._microseconds / 1e6

    def after(self, seconds, action, *arguments):
        due = self._microseconds + math.ceil(seconds * 1e6)
        heapq.heappush(self._agenda, (due, next(self._order), action, arguments))

    def run_for(self, seconds):
        """An action may call this too: its caller stands still while the rest goes on."""
        end = self._microseconds + math.ceil(seconds * 1e6)
        while self._agenda and self._agenda[0][0] <= end:
            due, _, action, arguments = heapq.heappop(self._agenda)
            self._advance(due)
            action(*arguments)
        self._advance(end)

    def _advance(self, microseconds):
        if microseconds > self._microseconds:
            self.now += timedelta(microseconds=microseconds - self._microseconds)
            self._microseconds = microseconds

    def jump(self, seconds):
        self._latest = max(self._latest, self.now)
        self.now += timedelta(seconds=seconds)
        self.note("clock", "is now {:%H:%M:%S}", self.now)

    def set_right(self):
        """Undo the jumps back, which would only make the end a long wait."""
        if self._latest > self.now:
            self.jump((self._latest - self.now).total_seconds())

    def chance(self, probability):
        return self.rng.random() < probability

    def strikes(self, kind, who=""):
        rate = self.rates.get(kind)
        if not rate or self.rng.random() >= rate:
            return False
        self.fault(kind, who)
        return True

    def fault(self, kind, who=""):
        self.counts["fault", kind] += 1
        self.note(who, "FAULT: {}", kind)

    def count(self, what):
        self.counts["work", what] += 1

    def note(self, who, template, *values):
        if self.trace is not None:
            self.trace.append(f"{self.seconds:8.3f}  {who!s:<12} {template.format(*values)}")
