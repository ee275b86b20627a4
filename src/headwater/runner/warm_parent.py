"""A process that imports one DAG file, and then forks a process for each job."""

import gc
import socket
import sys

from msgspec.structs import replace

from headwater.model.forking import Import, Imported
from headwater.runner import heap, job_log, job_process, rehearsal
from headwater.runner.channel import SocketChannel
from headwater.runner.fork_safety import Baseline
from headwater.runner.forker import Forker, flush_streams
from headwater.runner.isolation import reset_signals, silence_errors
from headwater.runner.last_words import last_words
from headwater.runner.loader import LoadedFile, load_file
from headwater.sdk.channel import connect

_CHEAPER_FORKS = ((8, rehearsal.limber_up), (8, heap.fill_gaps), (128, heap.use_huge_pages))


def serve(control: socket.socket, request: Import, stack_pipe: int, *, may_fork: bool) -> None:
    settings = request.settings
    silence_errors()
    channel = SocketChannel(control, settings)
    connect(channel)
    loaded = _import(request, stack_pipe, may_fork=may_fork)
    reset_signals()
    # What the import printed must not come out of a buffer into each task's log.
    flush_streams(sys.__stdout__, sys.__stderr__)
    job_log.capture_output()
    channel.tell(Imported(loaded.load, loaded.stamps))
    if not loaded.load.fork_safe:
        job_process.serve_once(channel, loaded.dags)
        return
    control.setblocking(True)
    # Most are ended unused, so the rest waits for the first request.
    control.recv(1, socket.MSG_PEEK)
    rehearsal.call_off_if_patched()
    gc.freeze()
    forker = Forker(
        control,
        lambda sock, _: job_process.serve_as_fork(sock, settings, loaded.dags),
        _CHEAPER_FORKS,
    )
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
