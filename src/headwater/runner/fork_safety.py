"""Whether an import has left anything that would not work in a fork."""

import fcntl
import gc
import os
import stat
import threading
import time

from headwater.model.findings import Finding

_FORK_SAFE_THREADS = frozenset({"jemalloc_bg_thd"})
"""The allocator that comes with PyArrow, and so with pandas, does without this one in a fork."""
_THREAD_EXIT_SECONDS = 0.1


class Baseline:
    """The threads and descriptors that were there before the import."""

    def __init__(self) -> None:
        self._threads = _native_threads()
        self._descriptors = _shared_descriptors()

    def obstacle(self, file: str) -> Finding | None:
        left = self._python_thread() or self._descriptor() or self._native_thread()
        if left is None:
            return None
        return Finding(
            "import-repeated",
            f"Importing this file leaves {left}, which a fork cannot share, "
            "so the file is imported again for each task.",
            "Start threads and open files and connections inside tasks; they will start sooner.",
            file,
        )

    def _python_thread(self) -> str | None:
        return "a running thread" if threading.active_count() > 1 else None

    def _descriptor(self) -> str | None:
        if not _shared_descriptors().items() - self._descriptors.items():
            return None
        gc.collect()
        left = _shared_descriptors().items() - self._descriptors.items()
        return min(left)[1] if left else None

    def _native_thread(self) -> str | None:
        if not self._new_threads():
            return None
        # A pool that is prepared for forks, such as OpenBLAS's, stops its threads before each.
        pid = os.fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
        deadline = time.monotonic() + _THREAD_EXIT_SECONDS
        while self._new_threads():
            if time.monotonic() > deadline:
                return "a native library's threads"
            time.sleep(0.002)
        return None

    def _new_threads(self) -> bool:
        new = _native_threads() - self._threads
        return any(_thread_name(thread) not in _FORK_SAFE_THREADS for thread in new)


def _native_threads() -> set[str]:
    try:
        return set(os.listdir("/proc/self/task"))
    except OSError:
        return set()


def _thread_name(thread: str) -> str:
    try:
        with open(f"/proc/self/task/{thread}/comm") as name:
            return name.read().strip()
    except OSError:
        return ""


def _shared_descriptors() -> dict[int, str]:
    """Those whose position or stream all forks would share, each with words for it."""
    found = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            mode = os.fstat(descriptor).st_mode
            appends = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        except OSError:
            continue
        if stat.S_ISSOCK(mode):
            found[descriptor] = "an open socket"
        elif stat.S_ISFIFO(mode):
            found[descriptor] = "an open pipe"
        elif stat.S_ISREG(mode) and not appends:
            found[descriptor] = "an open file"
    return found
