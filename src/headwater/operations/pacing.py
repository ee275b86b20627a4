"""Doing long work on a store in use by short commits, so that others get their turns to write."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_AIM_SECONDS = 0.05


def paced(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """Pieces that take about 50 ms each. SQLite keeps no queue of writers, so a rest follows.

    Where even one item takes longer, as on a distant database, they take twice the shortest.
    """
    start, size, shortest = 0, 1, math.inf
    while start < len(items):
        began = time.monotonic()
        yield items[start : start + size]
        took = time.monotonic() - began
        start += size
        shortest = min(shortest, took)
        is_short = took < max(_AIM_SECONDS, 2 * shortest)
        size = min(size * 2, most) if is_short else max(size * 2 // 3, 1)
        time.sleep(min(took, 2 * _AIM_SECONDS))
