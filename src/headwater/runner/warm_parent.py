"""A process that imports one DAG file, and then forks a process for each job."""

import atexit
import contextlib
import gc
import signal
import socket
import sys
import traceback
from collections.abc import Mapping

from msgspec.structs import replace

from headwater.model.forking import Import, Imported
from headwater.model.jobs import Job
from headwater.model.settings import RunnerSettings
from headwater.runner.channel import SocketChannel
from headwater.runner.fork_safety import Baseline
from headwater.runner.forker import Forker
from headwater.runner.isolation import reseed, reset_signals, silence_errors
from headwater.runner.jobs import perform
from headwater.runner.last_words import last_words
from headwater.runner.loader import LoadedFile, load_file
from headwater.sdk.channel import connect
from headwater.sdk.dag import DAG

_EXIT_HANDLERS_SECONDS = 10


def serve(control: socket.socket, request: Import, stack_pipe: int, *, may_fork: bool) -> None:
    settings = request.settings
    silence_errors()
    channel = SocketChannel(control, settings)
    connect(channel)
    loaded = _import(request, stack_pipe, may_fork=may_fork)
    reset_signals()
    _flush()
    channel.tell(Imported(loaded.load, loaded.stamps))
    if not loaded.load.fork_safe:
        _do_job(channel, loaded.dags)
        return
    control.setblocking(True)
    gc.freeze()
    forker = Forker(control, lambda sock, _: _do_forked_job(sock, settings, loaded.dags))
    try:
        forker.serve()
    finally:
        forker.end_children()


def _import(request: Import, stack_pipe: int, *, may_fork: bool) -> LoadedFile:
    with last_words(stack_pipe, request.timeout_seconds):
        baseline = Baseline()
        loaded = load_file(request.file, request.settings, request.source)
    if not may_fork:
        return loaded._replace(load=replace(loaded.load, fork_safe=False))
    if loaded.dags and (finding := baseline.obstacle(request.file)):
        findings = (*loaded.load.findings, finding)
        return loaded._replace(load=replace(loaded.load, fork_safe=False, findings=findings))
    return loaded


def _do_forked_job(sock: socket.socket, settings: RunnerSettings, dags: Mapping[str, DAG]) -> None:
    # What the import registered, such as removing a temporary folder, is shared with other jobs.
    atexit._clear()
    channel = SocketChannel(sock, settings)
    connect(channel)
    reseed()
    _do_job(channel, dags)


def _do_job(channel: SocketChannel, dags: Mapping[str, DAG]) -> None:
    job = channel.receive(Job)
    if job is None:
        return
    try:
        perform(job, dags)
    except Exception:
        _log_crash(job)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_EXIT_HANDLERS_SECONDS)
        atexit._run_exitfuncs()


def _log_crash(job: Job) -> None:
    if log_path := getattr(job, "log_path", None):
        with contextlib.suppress(OSError), open(log_path, "a", errors="backslashreplace") as log:
            traceback.print_exc(file=log)


def _flush() -> None:
    """What the import printed must not come out of a buffer into each task's log."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None:
            with contextlib.suppress(Exception):
                stream.flush()
