"""Ending a process together with everything that it started."""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Iterable

from headwater.system.marks import mark_own_process, marked_by

_MAX_SWEEPS = 100


def signal_process(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def start_session() -> None:
    """On Linux, even a descendant that goes on to start a session of its own stays a member."""
    os.setsid()
    mark_own_process()


def session_members(session: int) -> set[int]:
    return members_by_session([session])[session]


def members_by_session(sessions: Iterable[int]) -> dict[int, set[int]]:
    members: dict[int, set[int]] = {session: set() for session in sessions}
    for pid in _all_pids():
        try:
            session: int | None = os.getsid(pid)
            # Session 0 holds the kernel's threads.
            if session and session not in members:
                session = marked_by(pid)
        except OSError:
            continue
        if session in members:
            members[session].add(pid)
    return members


def kill_session(session: int) -> None:
    """Kill every process of a session, whichever process group it has moved to."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(session, signal.SIGKILL)
    killed: set[int] = set()
    # A member may fork between being listed and being killed, so sweep until none is new.
    for _ in range(_MAX_SWEEPS):
        found = session_members(session) - killed
        if not found:
            return
        for pid in found:
            signal_process(pid, signal.SIGKILL)
        killed |= found


def has_started_processes() -> bool:
    """Whether this process has, or may ever have had, a child. One that has ended is reaped."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        uncounted = signal.getsignal(signal.SIGCHLD) is not signal.SIG_DFL
        return uncounted or resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
    return True


def describe_exit(code: int) -> str:
    """Words for an exit code, which is negative if a signal ended the process."""
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"


def _all_pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()
