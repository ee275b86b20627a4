"""What a process holds, and others could be waiting for."""

import os
import resource
import sys
from typing import NamedTuple

from headwater.system.sessions import has_started_processes

_NEGLIGIBLE_BYTES = 16 * 1024 * 1024


class Holdings(NamedTuple):
    descriptors: list[str]
    threads: list[str]
    peak_bytes: int


def holdings() -> Holdings | None:
    """None where the system does not tell."""
    try:
        return Holdings(os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"), peak_bytes())
    except OSError:
        return None


def has_gained_nothing(before: Holdings) -> bool:
    """No open file or socket, and so no lock; no thread, no process, and little memory."""
    now = holdings()
    return (
        now is not None
        and (now.descriptors, now.threads) == (before.descriptors, before.threads)
        and now.peak_bytes - before.peak_bytes < _NEGLIGIBLE_BYTES
        and not has_started_processes()
    )


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
