"""Doing long work on a store in use by short commits, so that others get their turns to write."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_AIM_SECONDS = 0.05
_FIRST_SIZE = 10


def paced(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """Pieces that take about 50 ms each. SQLite keeps no queue of writers, so a rest follows."""
    start, size = 0, min(_FIRST_SIZE, most)
    while start < len(items):
        began = time.monotonic()
        yield items[start : start + size]
        took = time.monotonic() - began
        start += size
        size = min(size * 2, most) if took < _AIM_SECONDS else max(size * 2 // 3, 1)
        time.sleep(min(took, 2 * _AIM_SECONDS))
