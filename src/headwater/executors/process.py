"""One process of the runner's tree, as the executor knows it."""

import functools
import itertools
import signal
import socket
from collections.abc import Callable

from headwater.executors.link import Incoming, Link
from headwater.executors.reactor import Reactor, Timer
from headwater.model.forking import Branch, Ended, Fork, Imported, Spent, Started, Vacant
from headwater.model.framing import Question, Request
from headwater.system.sessions import describe_exit, kill_session, signal_process

_FORK_PATIENCE_SECONDS = 30.0
"""A parent that takes longer than this to fork is taken to be stuck."""
_KILL_PATIENCE_SECONDS = 3.0
_LEAVING_SECONDS = 15.0

_ids = itertools.count(1)


def _ignore(*arguments: object) -> None:
    """The handler of whatever nobody is waiting for."""


class Process:
    """Its owner sets the handlers, of which `on_ended` is called once, and last.

    By then `pid` is still None if it never started, and `orphaned` is set if its parent died first.
    """

    def __init__(self, reactor: Reactor, sock: socket.socket, role: str) -> None:
        self.pid: int | None = None
        self.started_at = 0.0
        self.role = role
        self.ended = False
        self.orphaned = False
        self.doomed = False
        """It has been told to end, whatever it says from now on."""
        self.disown()
        self._reactor = reactor
        self._socket = sock
        self._far_end: socket.socket | None = None
        self._links: list[Link] = []
        self._children: dict[int, Process] = {}
        self._timers: list[Timer] = []
        self._cause: str | None = None

    def disown(self) -> None:
        self.on_started: Callable[[], None] = _ignore
        self.on_asked: Callable[[Question, Callable[[object], None]], None] = _ignore
        self.on_imported: Callable[[Imported], None] = _ignore
        self.on_vacant: Callable[[], None] = _ignore
        self.on_spent: Callable[[], None] = _ignore
        self.on_hung_up: Callable[[], None] = _ignore
        self.on_childless: Callable[[], None] = _ignore
        self.on_ended: Callable[[str], None] = _ignore

    @property
    def has_children(self) -> bool:
        return bool(self._children)

    def start(self, pid: int) -> None:
        self.pid = pid
        self._stop_waiting()
        self._links.append(Link(self._reactor, self._socket, self._receive, self._link_ended))
        self.on_started()

    def send(self, message: object, descriptor: int | None = None) -> None:
        if self._links:
            self._links[0].send(message, descriptor)

    def fork(self, role: str, *, spawn: bool = False) -> "Process":
        """Raises OSError if no socket can be had."""
        near, far = socket.socketpair()
        child_id = next(_ids)
        child = self._children[child_id] = Process(self._reactor, near, role)
        child._far_end = far
        stuck = functools.partial(self.kill, "stopped answering")
        child._timers.append(self._reactor.after(_FORK_PATIENCE_SECONDS, stuck))
        self.send(Fork(child_id, spawn), far.fileno())
        return child

    def terminate(self, grace_seconds: float) -> None:
        if self.pid is None or self.ended or grace_seconds <= 0:
            self.kill()
            return
        self.doomed = True
        signal_process(self.pid, signal.SIGTERM)
        signal_process(self.pid, signal.SIGCONT)
        self._timers.append(self._reactor.after(grace_seconds, self.kill))

    def kill(self, cause: str | None = None) -> None:
        """`cause` replaces the parent's word on how it ended."""
        if self.ended:
            return
        self._cause, self.doomed = self._cause or cause, True
        if self.pid is None:
            self.on_started = self.kill
            return
        signal_process(self.pid, signal.SIGKILL)
        # Its parent sweeps the session and reports, unless that is stopped.
        unreported = functools.partial(self.abandon, describe_exit(-signal.SIGKILL))
        self._timers.append(self._reactor.after(_KILL_PATIENCE_SECONDS, unreported))

    def dismiss(self) -> None:
        """End one that has no job, and forget it. It has time for its exit handlers."""
        self.disown()
        if self.pid is None:
            self.kill()
        elif not self.ended:
            self.hang_up()
            self._timers.append(self._reactor.after(_LEAVING_SECONDS, self.kill))

    def hang_up(self) -> None:
        for link in self._links:
            link.close()

    def abandon(self, how: str) -> None:
        """End it without its parent's help."""
        if self.pid is not None and not self.ended:
            signal_process(self.pid, signal.SIGKILL)
            kill_session(self.pid)
        self.finish(how)

    def finish(self, how: str) -> None:
        """It is gone: deliver what it had sent, end its children, and tell the owner."""
        if self.ended:
            return
        self.ended = True
        for link in list(self._links):
            link.drain()
        self.hang_up()
        self._socket.close()
        self._stop_waiting()
        how = self._cause or how
        children, self._children = self._children, {}
        for child in children.values():
            child.orphaned = True
            child.abandon(f"was ended because its {self.role} {how}")
        self.on_ended(how)
        self.disown()

    def _stop_waiting(self) -> None:
        for timer in self._timers:
            timer.cancel()
        self._timers.clear()
        if self._far_end is not None:
            self._far_end.close()

    def _receive(self, link: Link, message: Incoming) -> None:
        match message:
            case Request():
                self.on_asked(message.question, functools.partial(link.reply, message.id))
            case Imported():
                self.on_imported(message)
            case Vacant() if not (self.doomed or self.ended):
                self.on_vacant()
            case Spent() if not (self.doomed or self.ended):
                self.on_spent()
            case Branch():
                self._branch(link)
            case Started() | Ended() if message.id in self._children:
                self._child_news(message)

    def _child_news(self, news: Started | Ended) -> None:
        if isinstance(news, Started):
            self._children[news.id].started_at = news.at
            self._children[news.id].start(news.pid)
            return
        self._children.pop(news.id).finish(news.how)
        if not self._children:
            self.on_childless()

    def _branch(self, link: Link) -> None:
        if (descriptor := link.take_descriptor()) is not None:
            sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, fileno=descriptor)
            sock.set_inheritable(False)
            self._links.append(Link(self._reactor, sock, self._receive, self._link_ended))

    def _link_ended(self, link: Link, garbage: bool) -> None:
        if garbage:
            self.kill("was killed for writing something other than a message to its socket")
        if link is not self._links[0]:
            self._links.remove(link)
        elif not self.ended:
            self.on_hung_up()
