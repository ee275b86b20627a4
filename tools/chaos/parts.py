"""The programs of an installation, started again when they end, as a service manager would."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_RESTART_SECONDS = 0.2
_STOP_SECONDS = 60


@dataclass
class Part:
    role: str
    host: str
    command: Sequence[object]
    env: Mapping[str, str]
    folder: Path
    ready_words: str
    """Once it has printed these, it has no excuse for ending unasked."""
    user: str | None = None
    process: subprocess.Popen | None = None
    unasked_exits: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)
    """It is not started again while this is held."""
    _doomed: bool = False
    _log_offset: int = 0

    @property
    def name(self) -> str:
        return f"{self.role}-{self.host}"

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def is_ready(self) -> bool:
        return self.is_running and self.ready_words in self._output()

    def keep_running(self) -> None:
        if self.is_running:
            return
        if self.process and not self._doomed:
            output = self._output()
            if self.ready_words in output or "Traceback" in output:
                last = output.strip().rpartition("\n")[2]
                self.unasked_exits.append(f"{self.name}, code {self.process.returncode}: {last}")
        with self.log.open("ab") as log:
            log.write(f"--- started at {time.strftime('%H:%M:%S')}\n".encode())
            log.flush()
            self._log_offset, self._doomed = log.tell(), False
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                env=self.env,
                cwd=self.folder,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def family(self) -> list[psutil.Process]:
        """Its own process first, and then its descendants."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.is_running:
                head = psutil.Process(self.process.pid)
                return [head, *head.children(recursive=True)]
        return []

    def by_role(self) -> Iterator[tuple[str, psutil.Process]]:
        """The runner's processes are forks with one command line, told apart by their depth."""
        depths: dict[int, int] = {}
        for index, process in enumerate(self.family()):
            with contextlib.suppress(psutil.Error):
                words = process.cmdline()
                if index == 0:
                    yield self.role, process
                elif process.name() == "headwater-http" or "headwater.cli.up_server" in words:
                    yield "server", process
                elif "headwater.runner" in words:
                    depth = depths[process.pid] = depths.get(process.ppid(), -1) + 1
                    yield _runner_role(process, depth), process
                elif words:
                    yield "other", process

    def signal(self, processes: Iterable[psutil.Process], number: signal.Signals) -> int:
        """How many of them were there to get it."""
        count = 0
        for process in processes:
            if process.pid == self.process.pid and number not in (signal.SIGSTOP, signal.SIGCONT):
                self._doomed = True
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
                count += 1
        return count

    def _output(self) -> str:
        with self.log.open("rb") as log:
            log.seek(self._log_offset)
            return log.read().decode(errors="replace")


class Supervisor:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._kept: list[Part] = []
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def start(self, part: Part) -> None:
        with part.lock:
            self.parts.append(part)
            self._kept.append(part)
            part.keep_running()

    def stop(self, parts: Sequence[Part]) -> list[str]:
        """Ask them to end. Gives the names of those that would not."""
        for part in parts:
            with part.lock:
                self._kept.remove(part)
                part.signal(part.family()[:1], signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while any(part.is_running for part in parts) and time.monotonic() < deadline:
            time.sleep(0.05)
        return [part.name for part in parts if part.is_running]

    def strays(self) -> list[psutil.Process]:
        """Living descendants of this program that belong to no running part."""
        everyone = psutil.Process().children(recursive=True)
        owned = {process for part in self.parts for process in part.family()}
        return [each for each in everyone if each not in owned and _is_alive(each)]

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        while living := list(filter(_is_alive, psutil.Process().children(recursive=True))):
            for process in living:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.02)
        for part in self.parts:
            part.process.wait()

    def _watch(self) -> None:
        while not self._closed.wait(_RESTART_SECONDS):
            for part in self._kept.copy():
                if part.lock.acquire(blocking=False):
                    if part in self._kept:
                        part.keep_running()
                    part.lock.release()
            self._bury_orphans()

    def _bury_orphans(self) -> None:
        """As init would. The commands that this program runs itself stay in its session."""
        heads = {part.process.pid for part in self.parts if part.process}
        for child in psutil.Process().children():
            with contextlib.suppress(OSError):
                if child.pid not in heads and os.getsid(child.pid) != os.getsid(0):
                    os.waitpid(child.pid, os.WNOHANG)


def _runner_role(process: psutil.Process, depth: int) -> str:
    """A spare was forked ahead of need, and has no log yet."""
    if depth < 2:
        return ("zygote", "warm parent")[depth]
    with contextlib.suppress(OSError):
        if os.readlink(f"/proc/{process.pid}/fd/1") != os.devnull:
            return "task"
    return "spare"


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
