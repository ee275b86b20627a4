"""A DAGs folder with an empty home, and a real `headwater up` on it with default settings."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

HEADWATER = [sys.executable, "-m", "headwater"]
PATIENCE_SECONDS = 900
POLL_SECONDS = 0.1
"""Long, to leave the cores alone. Tasks stamp their own times, so no figure depends on it."""


class Project:
    """User code finds the file to append its stamps to in the variable STAMPS."""

    def __init__(self, root: Path) -> None:
        self._dags, self._home = root / "dags", root / "home"
        self._stamps, self._log = root / "stamps", root / "up.log"
        self._dags.mkdir(parents=True)
        self._stamps.touch()
        theirs = ("HEADWATER_", "AIRFLOW", "PYTHONDONTWRITEBYTECODE")
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
        self._env |= {"HEADWATER_HOME": str(self._home), "STAMPS": str(self._stamps)}

    def write(self, name: str, text: str) -> None:
        (self._dags / name).write_text(text)

    @contextlib.contextmanager
    def up(self, *flags: str) -> Iterator[None]:
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*HEADWATER, "up", self._dags, "--port", "0", *flags],
                env=self._env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            self.wait_for(lambda: "Headwater is up" in self._log.read_text(), "the start")
            yield
        finally:
            self._process.terminate()
            self._process.wait()

    def command(self, *arguments: str) -> None:
        subprocess.run(
            [*HEADWATER, *arguments], env=self._env, check=True, stdout=subprocess.DEVNULL
        )

    def stamps(self) -> list[list[str]]:
        """The words of each line."""
        return [line.split() for line in self._stamps.read_text().split("\n")[:-1]]

    def count_tasks(self, state: str) -> int:
        with contextlib.closing(sqlite3.connect(self._home / "headwater.db")) as database:
            query = "SELECT count(*) FROM task_instance WHERE state = ?"
            return database.execute(query, [state]).fetchone()[0]

    def wait_for(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            output = self._log.read_text()
            ended = self._process.poll() is not None or time.monotonic() > deadline
            if ended or " failed " in output or " error " in output:
                sys.exit(f"Gave up waiting for {what}. Headwater said:\n{output[-3000:]}")
            time.sleep(POLL_SECONDS)

    def wait_until_quiet(self) -> None:
        """Until half a second passes in which the processes use next to no processor time."""

        def busy_seconds() -> float:
            return sum(self._of_each_process(lambda process: sum(process.cpu_times()[:4])))

        def is_quiet() -> bool:
            before = busy_seconds()
            time.sleep(0.5)
            return abs(busy_seconds() - before) < 0.025

        self.wait_for(is_quiet, "the processes to fall quiet")

    def memory_mb(self) -> list[float]:
        """Of each process: its proportional set size, or where there is none its unique one."""
        sizes = self._of_each_process(psutil.Process.memory_full_info)
        return [getattr(size, "pss", size.uss) / 1e6 for size in sizes]

    def _of_each_process(self, read: Callable) -> list:
        root, readings = psutil.Process(self._process.pid), []
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                readings.append(read(process))
        return readings
