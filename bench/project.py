"""A DAGs folder, an empty home and a scheduler's processes: what all measured systems share."""

import contextlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import psutil

PATIENCE_SECONDS = 900
POLL_SECONDS = 0.1
"""Long, to leave the cores alone. Tasks stamp their own times, so no figure depends on it."""


class WorkloadError(Exception):
    """The workload cannot give its figures. The others still run."""


class Span(NamedTuple):
    """When a `stamping` task's own code began and ended, by `time.time()`."""

    label: str
    began: float
    ended: float


class Project(ABC):
    """User code finds the file to append its stamps to in the variable STAMPS."""

    patience_seconds = PATIENCE_SECONDS

    def __init__(self, root: Path) -> None:
        self.root, self.dags, self.home = root, root / "dags", root / "home"
        self._stamps = root / "stamps"
        self.dags.mkdir(parents=True)
        self._stamps.touch()
        theirs = ("HEADWATER_", "AIRFLOW", "PYTHONDONTWRITEBYTECODE")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
        self.env["STAMPS"] = str(self._stamps)

    @abstractmethod
    def running(self) -> AbstractContextManager[None]:
        """The whole system, with the written DAGs loaded and unpaused."""

    @abstractmethod
    def trigger(self, dag_id: str) -> None: ...

    @abstractmethod
    def processes(self) -> list[psutil.Process]: ...

    @abstractmethod
    def check_health(self) -> None:
        """Raise `WorkloadError` if a process has ended or a task has failed."""

    def write(self, name: str, text: str) -> None:
        (self.dags / name).write_text(text)

    def stamps(self) -> list[list[str]]:
        """The words of each line."""
        return [line.split() for line in self._stamps.read_text().split("\n")[:-1]]

    def count_stamps(self) -> int:
        return self._stamps.read_bytes().count(b"\n")

    def take_spans(self) -> list[Span]:
        """Those of `stamping` tasks since the last call, in the order of their beginnings."""
        spans = [Span(label, float(began), float(ended)) for label, began, ended in self.stamps()]
        self._stamps.write_text("")
        return sorted(spans, key=lambda span: span.began)

    def wait_at_most(self, seconds: float, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            self.check_health()
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True

    def wait_for(self, condition: Callable[[], bool], what: str) -> None:
        if not self.wait_at_most(self.patience_seconds, condition):
            raise WorkloadError(f"Gave up waiting for {what} after {self.patience_seconds} s.")

    def wait_until_quiet(self) -> None:
        """Until half a second passes in which the processes use next to no processor time."""
        self.wait_for(lambda: self.busy_share(0.5) < 0.05, "the processes to fall quiet")

    def busy_share(self, seconds: float) -> float:
        """Of one core, over the coming `seconds`."""
        before = self.cpu_seconds()
        time.sleep(seconds)
        return abs(self.cpu_seconds() - before) / seconds

    def cpu_seconds(self) -> float:
        """Of all processes, and of those that they have reaped."""
        return sum(self._of_each_process(lambda process: sum(process.cpu_times()[:4])))

    def memory_mb(self) -> list[float]:
        """Of each process: its proportional set size, or where there is none its unique one."""
        sizes = self._of_each_process(psutil.Process.memory_full_info)
        return [getattr(size, "pss", size.uss) / 1e6 for size in sizes]

    def memory_note(self) -> str:
        return f"{sum(self.memory_mb()):,.0f} MB at the end"

    def _of_each_process(self, read: Callable) -> list:
        readings = []
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                readings.append(read(process))
        return readings


def with_descendants(pid: int) -> list[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []
