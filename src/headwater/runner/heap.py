"""Keeping a fork's new objects off the pages that it shares with its parent."""

import gc
import sys

_SMALL_SIZES = range(48, 513, 16)
"""The interpreter keeps objects of each such size in pools of their own."""
_POOL_BYTES = 16 * 1024
_MAX_FILLER_BYTES = 256 * 1024

_fillers: list[bytes] = []


def fill_gaps() -> None:
    """A new object goes into any gap that an old one left, and a fork must copy that whole page.

    With no gaps left, a fork's objects lie side by side on a few pages.
    """
    gc.freeze()
    # With everything frozen, all that this does is to empty the lists of objects kept for reuse.
    gc.collect()
    for size in _SMALL_SIZES:
        _fill(size)


def _fill(size: int) -> None:
    """Until half a pool's worth lie in a row, which shows that it is a new one."""
    length, in_a_row, last = size - sys.getsizeof(b""), 0, 0
    for _ in range(_MAX_FILLER_BYTES // size):
        _fillers.append(filler := bytes(length))
        in_a_row = in_a_row + size if id(filler) - last == size else 0
        if in_a_row >= _POOL_BYTES // 2:
            return
        last = id(filler)
