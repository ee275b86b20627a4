"""Laying out a parent's memory so that its forks cost less."""

import errno
import gc
import re
import sys
import time
from collections.abc import Iterator

_SMALL_SIZES = range(48, 513, 16)
"""The interpreter keeps objects of each such size in pools of their own."""
_POOL_BYTES = 16 * 1024
_MAX_FILLER_BYTES = 256 * 1024
_HUGE_PAGE_BYTES = 2 * 1024 * 1024
_MADV_COLLAPSE = 25
_MAX_PAUSES, _PAUSE_SECONDS = 40, 0.005
_OWN_MEMORY = re.compile(
    rb"^(\w+)-(\w+) rw-p \w+ 00:00 0 +(?:\[heap\])?\n(?:.*\n)*?Rss: +(\d+) kB", re.MULTILINE
)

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


def use_huge_pages() -> None:
    """A fork copies an entry for each page, and frees it again, so a large file's tasks cost more.

    It is advice, which only Linux 6.1 and later take. A write still copies one small page.
    """
    if sys.platform != "linux":
        return
    import ctypes

    advise = ctypes.CDLL(None, use_errno=True).madvise
    advise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    pauses = _MAX_PAUSES
    for page in _full_huge_pages():
        while advise(page, _HUGE_PAGE_BYTES, _MADV_COLLAPSE) and pauses:
            # It is refused while a child that shares the page is ending.
            if ctypes.get_errno() != errno.EAGAIN:
                break
            pauses -= 1
            time.sleep(_PAUSE_SECONDS)


def _full_huge_pages() -> Iterator[int]:
    """Their addresses. Memory that is mostly only reserved would be filled with zeros."""
    with open("/proc/self/smaps", "rb") as file:
        regions = _OWN_MEMORY.findall(file.read())
    for first, last, resident_kb in regions:
        start, end = int(first, 16), int(last, 16)
        if int(resident_kb) * 1024 > 0.75 * (end - start):
            aligned = start + -start % _HUGE_PAGE_BYTES
            yield from range(aligned, end - _HUGE_PAGE_BYTES + 1, _HUGE_PAGE_BYTES)
