"""Ending a job that takes more than its share of memory, processes or log.

It looks from a thread of its own, so that measuring never delays a hand-off and goes on while the
scheduler waits for its store. With no job running, the thread sleeps.
"""

import contextlib
import os
import signal
import threading
import time
from dataclasses import dataclass, field

from headwater.model.settings import Settings
from headwater.system import memory
from headwater.system.sessions import describe_exit, kill_session, members_by_session

_LOOK_SECONDS = 0.25
_DEFAULT_SHARE_OF_MEMORY = 0.8
_PAUSE_PER_SECOND_OF_MEASURING = 10
_MB = 1024 * 1024


@dataclass(slots=True)
class _Job:
    log_path: str | None
    since: float
    offered: set[int] = field(default_factory=set)
    measure_at: float = 0.0
    oom_kills: int | None = None
    """The system's count at the first look."""
    verdict: str | None = None


class Warden:
    def __init__(self, settings: Settings) -> None:
        self._max_log_mb = settings.max_task_log_mb
        self._max_processes = settings.max_task_processes
        self._max_memory_mb = settings.max_task_memory_mb
        self._jobs: dict[int, _Job] = {}
        self._wanted, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._patrol, name="warden", daemon=True)
        self._thread.start()

    def watch(self, pid: int, log_path: str | None) -> None:
        self._jobs[pid] = _Job(log_path, time.monotonic())
        if not self._wanted.is_set():
            self._wanted.set()

    def release(self, pid: int, how: str) -> str:
        """Given how a process ended, the same with the cause, if that is known here."""
        job = self._jobs.pop(pid, None)
        if job is None:
            return how
        if job.verdict is not None:
            self._cut_log(job)
            return job.verdict
        killed = how == describe_exit(-signal.SIGKILL)
        if killed and job.oom_kills is not None and memory.oom_kills() > job.oom_kills:
            return f"{how}, probably because the machine ran out of memory,"
        return how

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()
        self._thread.join()

    def _patrol(self) -> None:
        while self._wanted.wait() and not self._closed.wait(_LOOK_SECONDS):
            # With no descriptor to spare, for one, the next look may fare better.
            with contextlib.suppress(OSError):
                self._look()
            if not self._jobs:
                self._wanted.clear()
                if self._jobs or self._closed.is_set():
                    self._wanted.set()

    def _look(self) -> None:
        """Short jobs, which are most, are never looked at."""
        now = time.monotonic()
        jobs = {pid: j for pid, j in self._jobs.copy().items() if now - j.since >= _LOOK_SECONDS}
        if not jobs:
            return
        for pid, members in members_by_session(jobs).items():
            job = jobs[pid]
            if job.oom_kills is None:
                job.oom_kills = memory.oom_kills()
            for member in members - job.offered:
                memory.offer_to_oom_killer(member)
            job.offered = members
            if (excess := self._excess(job, members)) and self._jobs.get(pid) is job:
                job.verdict = job.verdict or f"was killed for {excess}"
                kill_session(pid)

    def _excess(self, job: _Job, members: set[int]) -> str | None:
        if 0 < self._max_log_mb * _MB < _size(job.log_path):
            return f"writing more than {self._max_log_mb:,} MB of log (max_task_log_mb)"
        if 0 < self._max_processes < len(members):
            return f"having more than {self._max_processes:,} processes (max_task_processes)"
        if self._max_memory_mb is None:
            self._max_memory_mb = int(memory.machine_bytes() * _DEFAULT_SHARE_OF_MEMORY / _MB)
        if self._max_memory_mb and _holds_more(job, members, self._max_memory_mb * _MB):
            return f"using more than {self._max_memory_mb:,} MB of memory (max_task_memory_mb)"
        return None

    def _cut_log(self, job: _Job) -> None:
        """Give the disk back what was written between two looks."""
        limit = self._max_log_mb * _MB
        if job.log_path is not None and 0 < limit < _size(job.log_path):
            with contextlib.suppress(OSError), open(job.log_path, "r+b") as log:
                log.truncate(limit)
                log.seek(limit - 1)
                log.write(b"\n")


def _holds_more(job: _Job, members: set[int], limit_bytes: int) -> bool:
    began = time.monotonic()
    if began < job.measure_at or memory.resident_bytes(members) <= limit_bytes:
        return False
    cpu_before = time.thread_time()
    held = memory.held_bytes(members)
    job.measure_at = began + (time.thread_time() - cpu_before) * _PAUSE_PER_SECOND_OF_MEASURING
    return held > limit_bytes


def _size(path: str | None) -> int:
    try:
        return os.stat(path).st_size if path else 0
    except OSError:
        return 0
