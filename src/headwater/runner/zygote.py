"""The root of the process tree. It imports the SDK once, and never runs user code itself."""

import contextlib
import gc
import os
import signal
import socket
import sys
import time

from headwater.model.forking import Fork, Import, ServeAlert, ServeTriggers
from headwater.runner.forker import Forker
from headwater.runner.isolation import reset_signals, silence_errors
from headwater.runner.wire import read_message
from headwater.system.sessions import signal_process

_PR_SET_CHILD_SUBREAPER = 36
_EXIT_PATIENCE_SECONDS = 3.0


def serve(control: socket.socket) -> None:
    gc.disable()
    reset_signals()
    _adopt_orphans()
    from headwater.runner.preload import preload

    preload()
    # The collector would otherwise write to, and so copy, every shared page in every child.
    gc.freeze()
    gc.enable()
    forker = Forker(control, _start_child)
    try:
        forker.serve()
    finally:
        # The tree is walked while it is whole: only on Linux do orphans stay in it.
        _kill_descendants()
        forker.end_children()
        _await_descendants()


def take_role(control: socket.socket, *, may_fork: bool = False) -> None:
    """Become what the executor's first message asks for."""
    role, descriptors = read_message(control, Import | ServeTriggers | ServeAlert)
    if isinstance(role, Import):
        from headwater.runner import warm_parent

        warm_parent.serve(control, role, descriptors[0], may_fork=may_fork)
    else:
        _serve_without_a_file(control, role)


def _start_child(control: socket.socket, request: Fork) -> None:
    if request.spawn:
        control.set_inheritable(True)
        arguments = ["-P", "-m", "headwater.runner", "spawned", str(control.fileno())]
        os.execv(sys.executable, [sys.executable, *arguments])
    take_role(control, may_fork=True)


def _serve_without_a_file(control: socket.socket, role: ServeTriggers | ServeAlert) -> None:
    from headwater import compat
    from headwater.runner import project_imports
    from headwater.runner.channel import SocketChannel
    from headwater.sdk.channel import connect

    silence_errors()
    compat.install()
    project_imports.enable(role.settings)
    sys.meta_path.append(project_imports.DagFileFinder(role.settings.dags_folder))
    channel = SocketChannel(control, role.settings)
    connect(channel)
    if isinstance(role, ServeAlert):
        from headwater.runner import courier

        courier.serve(channel)
    else:
        from headwater.runner import triggerer

        triggerer.serve(channel)


def _adopt_orphans() -> None:
    """On Linux, stay the ancestor of processes whose parents die, so that they can be found."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_descendants() -> None:
    """Leave nothing behind, not even what a task moved into another session."""
    import psutil

    for process in psutil.Process().children(recursive=True):
        signal_process(process.pid, signal.SIGKILL)


def _await_descendants() -> None:
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.005)
        _kill_descendants()
