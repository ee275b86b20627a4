"""Keeping a trial's mounts, networks and processes apart from the machine's."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys

_UNSHARE = ["unshare", "--mount-proc", "--net", "--ipc", "--pid", "--kill-child"]
_INSIDE = "CHAOS_HAS_NAMESPACES"
_PR_SET_CHILD_SUBREAPER = 36


def enter() -> bool:
    """Start this program again in namespaces of its own, if it may. Says whether it has them.

    Whatever is made in them goes with them, even if this program is killed.
    """
    if sys.platform != "linux":
        sys.exit("This needs Linux, where orphaned processes can be traced to their ancestor.")
    if _INSIDE not in os.environ and _may_unshare():
        command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if _INSIDE not in os.environ or os.getpid() != 1:
        return False
    run("ip link set lo up")
    return True


def run(command: str, *more: object) -> None:
    subprocess.run([*command.split(), *map(str, more)], check=True)


def _may_unshare() -> bool:
    if os.geteuid() != 0 or not all(map(shutil.which, ("unshare", "ip", "mount"))):
        return False
    return subprocess.run([*_UNSHARE, "true"], stderr=subprocess.DEVNULL).returncode == 0
