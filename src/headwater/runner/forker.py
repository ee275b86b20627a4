"""The loop of a process that forks on request: the zygote, and each warm parent."""

import contextlib
import mmap
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from headwater.model.forking import Ended, Fork, Started
from headwater.runner.isolation import raw_signal
from headwater.runner.wire import adopt_socket, read_message, write_messages
from headwater.system.sessions import (
    describe_exit,
    has_started_processes,
    kill_session,
    signal_process,
    start_session,
)

ChildMain = Callable[[socket.socket, Fork], None]
_Request = tuple[Fork, list[int]]

_PLACES = 1024
_FORKS_IN_A_ROW = 8


def run_and_exit(main: Callable[[], None]) -> NoReturn:
    """End this process after `main`, so that a child never returns into its parent's loop."""
    code = 1
    try:
        main()
        code = 0
    except EOFError:
        code = 0
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        flush_streams()
        os._exit(code & 0xFF)


def flush_streams(*others: Any) -> None:
    """User code may have put any object in their place."""
    for stream in (sys.stdout, sys.stderr, *others):
        with contextlib.suppress(BaseException):
            stream.flush()


class Forker:
    """Gives each child a session of its own, and ends that session when the child ends."""

    def __init__(
        self,
        control: socket.socket,
        child_main: ChildMain,
        investments: Iterable[tuple[int, Callable[[], None]]] = (),
    ) -> None:
        """Each of `investments` is made once, when so many forks show that it will pay."""
        self._control = control
        self._has_more = select.poll()
        self._has_more.register(control, select.POLLIN)
        self._child_main, self._investments = child_main, tuple(investments)
        self._forks = 0
        self._children: dict[int, int] = {}
        self._wake_read, self._wake_write = os.pipe()
        self._left_nothing = memoryview(mmap.mmap(-1, 4 * _PLACES)).cast("i")
        """Shared with the children. One writes its pid here to spare its session the sweep."""

    def serve(self) -> None:
        """Return once the executor has closed the socket or died."""
        os.set_blocking(self._wake_write, False)
        signal.set_wakeup_fd(self._wake_write, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        poll = select.poll()
        poll.register(self._control, select.POLLIN)
        poll.register(self._wake_read, select.POLLIN)
        try:
            while True:
                for descriptor, _ in poll.poll():
                    if descriptor == self._wake_read:
                        self._reap()
                    else:
                        self._fork_all(self._read_requests())
        except EOFError:
            return

    def end_children(self) -> None:
        for pid in self._children:
            signal_process(pid, signal.SIGKILL)
            kill_session(pid)

    def _read_requests(self) -> list[_Request]:
        """All that have come. After each fork this process too must copy the pages it writes."""
        requests = [read_message(self._control, Fork)]
        while len(requests) < _FORKS_IN_A_ROW and self._has_more.poll(0):
            requests.append(read_message(self._control, Fork))
        return requests

    def _fork_all(self, requests: list[_Request]) -> None:
        sockets = [each for _, descriptors in requests for each in descriptors]
        answers = [self._fork(*request, sockets) for request in requests]
        for descriptor in sockets:
            os.close(descriptor)
        write_messages(self._control, answers)
        before, self._forks = self._forks, self._forks + len(requests)
        for forks, invest in self._investments:
            if before < forks <= self._forks:
                # Whatever a file has done to this process, running jobs must not end with it.
                with contextlib.suppress(Exception):
                    invest()

    def _fork(self, request: Fork, own: list[int], sockets: list[int]) -> Started | Ended:
        if not own:
            return Ended(request.id, "could not be started: too many files")
        try:
            pid = os.fork()
        except OSError as error:
            return Ended(request.id, f"could not be started: {error.strerror}")
        if pid == 0:
            run_and_exit(lambda: self._become_child(request, own[0], sockets))
        self._children[pid] = request.id
        return Started(request.id, pid, time.time())

    def _become_child(self, request: Fork, own: int, sockets: list[int]) -> None:
        start_session()
        signal.set_wakeup_fd(-1)
        raw_signal.signal(signal.SIGCHLD, raw_signal.SIG_DFL)
        for descriptor in (self._wake_read, self._wake_write, *sockets):
            if descriptor != own:
                os.close(descriptor)
        self._control.close()
        pid = os.getpid()
        self._child_main(adopt_socket(own), request)
        if pid == os.getpid() and not has_started_processes():
            self._left_nothing[pid % _PLACES] = pid

    def _reap(self) -> None:
        os.read(self._wake_read, 4096)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if (request_id := self._children.pop(pid, None)) is not None:
                self._sweep(pid)
                how = describe_exit(os.waitstatus_to_exitcode(status))
                write_messages(self._control, [Ended(request_id, how)])

    def _sweep(self, pid: int) -> None:
        """Finding a session's members means asking about every process on the machine."""
        if self._left_nothing[pid % _PLACES] == pid:
            self._left_nothing[pid % _PLACES] = 0
            signal_process(-pid, signal.SIGKILL)
        else:
            kill_session(pid)
