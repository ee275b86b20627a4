"""The life of a process that does jobs: one as a rule, more only if each allows it."""

import atexit
import contextlib
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping

from headwater.model.forking import LimberUp, MakeLogFolder, Spent, Vacant
from headwater.model.jobs import Job, RunTask
from headwater.model.settings import RunnerSettings
from headwater.runner import job_log, rehearsal
from headwater.runner.channel import SocketChannel
from headwater.runner.forker import flush_streams
from headwater.runner.holdings import Holdings, has_gained_nothing, holdings, peak_bytes
from headwater.runner.interruptions import spare_forked_workers
from headwater.runner.isolation import ProcessState, reseed
from headwater.runner.jobs import perform
from headwater.sdk.channel import connect
from headwater.sdk.dag import DAG
from headwater.sdk.templating import has_rendered_in_place
from headwater.system.sessions import has_started_processes

Order = Job | LimberUp | MakeLogFolder

_EXIT_HANDLERS_SECONDS = 10
_MAX_TASKS = 1000
_MAX_GROWTH_BYTES = 256 * 1024 * 1024
_MAX_IDLING_SECONDS = 1.0


def serve_as_fork(sock: socket.socket, settings: RunnerSettings, dags: Mapping[str, DAG]) -> None:
    # What the import registered, such as removing a temporary folder, is shared with other jobs.
    atexit._clear()
    reseed()
    spare_forked_workers()
    channel = SocketChannel(sock, settings)
    job, at_rest = _await_job(channel)
    connect(channel)
    in_good_order = False
    with _exit_handlers():
        if _shares(job):
            _do_shared_jobs(channel, job, dags)
        elif job is not None:
            in_good_order = _do(job, dags)
    if in_good_order and at_rest is not None and has_gained_nothing(at_rest):
        _end_at_leisure(channel, sock)


def _await_job(channel: SocketChannel) -> tuple[Job | None, Holdings | None]:
    """And what the process held before it, if things were quiet enough to get ready."""
    at_rest = None
    while isinstance(order := channel.receive(Order), LimberUp | MakeLogFolder):
        if isinstance(order, LimberUp):
            rehearsal.limber_up()
            at_rest = holdings()
        else:
            with contextlib.suppress(OSError):
                job_log.make_folder_of(order.log_path)
    return order, at_rest


def _end_at_leisure(channel: SocketChannel, sock: socket.socket) -> None:
    """Freeing a process's memory would take a core from the task that this one has set off."""
    flush_streams()
    job_log.flush()
    channel.tell(Spent())
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    poll.poll(_MAX_IDLING_SECONDS * 1000)


def serve_once(channel: SocketChannel, dags: Mapping[str, DAG]) -> None:
    """In the process that imported the file, since it cannot be forked."""
    spare_forked_workers()
    if (job := channel.receive(Job)) is not None:
        with _exit_handlers():
            _do(job, dags)


def _shares(job: Job | None) -> bool:
    return isinstance(job, RunTask) and job.shares_process


def _do_shared_jobs(channel: SocketChannel, job: Job | None, dags: Mapping[str, DAG]) -> None:
    """Whatever cannot be put back as it was ends the process, as it would after any other task."""
    state, limit_bytes = ProcessState(), peak_bytes() + _MAX_GROWTH_BYTES
    for left in reversed(range(_MAX_TASKS)):
        if job is None or not _do(job, dags) or not _shares(job) or not left:
            return
        if _is_spoiled() or peak_bytes() > limit_bytes:
            return
        job_log.close_log()
        state.restore()
        channel.tell(Vacant())
        job = channel.receive(Job)


def _is_spoiled() -> bool:
    return threading.active_count() > 1 or has_started_processes() or has_rendered_in_place()


def _do(job: Job, dags: Mapping[str, DAG]) -> bool:
    try:
        return perform(job, dags)
    except Exception:
        _log_crash(job)
        sys.exit(1)


@contextlib.contextmanager
def _exit_handlers() -> Iterator[None]:
    try:
        yield
    finally:
        if atexit._ncallbacks():
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_EXIT_HANDLERS_SECONDS)
            atexit._run_exitfuncs()


def _log_crash(job: Job) -> None:
    if log_path := getattr(job, "log_path", None):
        with contextlib.suppress(OSError), open(log_path, "a", errors="backslashreplace") as log:
            traceback.print_exc(file=log)
