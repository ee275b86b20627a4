"""A mark that a process hands down to all that it starts, and that can be read from outside.

A daemon leaves its session and its parent, and may clear its environment, but it keeps its resource
limits. Linux has one that it no longer enforces, on file locks, so that one carries the mark.
"""

import contextlib
import functools
import os
import resource
import sys

_RLIMIT_LOCKS = 10
_PID_BITS = 22


def mark_own_process() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            _, most = resource.getrlimit(_RLIMIT_LOCKS)
            resource.setrlimit(_RLIMIT_LOCKS, (_namespace() << _PID_BITS | os.getpid(), most))


def marked_by(pid: int) -> int | None:
    """The process whose mark this one bears. Raises OSError if it is gone or another user's."""
    if sys.platform != "linux":
        return None
    namespace, marker = divmod(resource.prlimit(pid, _RLIMIT_LOCKS)[0], 1 << _PID_BITS)
    return marker if namespace == _namespace() else None


@functools.cache
def _namespace() -> int:
    """A container's processes can be seen from its host, but their numbers mean others there."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 1
