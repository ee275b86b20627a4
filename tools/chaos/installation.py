"""Headwater set up in a folder, with the trial's DAGs. This one is `headwater up` on SQLite."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from tests.support.project import free_port, wait_for
from tools.chaos.client import Client
from tools.chaos.disk import Disk
from tools.chaos.parts import Part, Supervisor
from tools.chaos.tally import Testimony
from tools.chaos.workload import Event

HEADWATER = [sys.executable, "-m", "headwater"]
_START_SECONDS = 180


class Installation(ExitStack):
    title = "SQLite, headwater up"

    def __init__(self, folder: Path, *, slowness: float, disk_mb: int | None) -> None:
        """With `disk_mb` it must be in the sandbox, and gets a disk and networks of its own."""
        super().__init__()
        self.folder, self.state, self.dags = folder, folder / "state", folder / "dags"
        self._disk_mb = disk_mb
        self.disk: Disk | None = None
        self.urls: list[str] = []
        self.testimony = Testimony(witness := folder / "testimony.jsonl")
        self.state.mkdir(parents=True)
        witness.touch()
        shutil.copytree(Path(__file__).with_name("dags"), self.dags)
        foreign = ("HEADWATER_", "AIRFLOW", "PYTHONDONTWRITEBYTECODE")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | {
            "HEADWATER_HOME": str(self.state / "home"),
            "HEADWATER_UNPAUSE": "true",
            "WITNESS_FILE": str(witness),
            "WITNESS_SLOWNESS": str(slowness),
            "COLUMNS": "200",
        }

    def start(self) -> None:
        if self._disk_mb:
            self.disk = self.enter_context(closing(Disk(self.state, self._disk_mb)))
        self._start_parts()
        token = self.command("tokens", "create", "chaos", "--role", "operator").stdout.strip()
        self.client = self.enter_context(closing(Client(self.urls, token)))
        self.wait_for(lambda: self.client.get("/health"), "/health")
        self.client.send(Event("single", "single-first"))
        self.wait_for(self.testimony.read, "a first task, before any fault")

    def _start_parts(self) -> None:
        self.supervisor = self.enter_context(closing(Supervisor()))
        port = free_port()
        self.urls.append(f"http://127.0.0.1:{port}")
        command = [*HEADWATER, "up", self.dags, "--port", port]
        self.supervisor.start(
            Part("scheduler", "local", command, self.env, self.folder, "Headwater is up")
        )
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        self.wait_for(lambda: all(p.is_ready for p in self.supervisor.parts), "the parts to start")

    def wait_for(self, condition, what: str) -> None:
        wait_for(condition, f"{what}; see {self.folder}", _START_SECONDS, pause_seconds=0.1)

    def command(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess:
        done = subprocess.run(
            [*HEADWATER, *arguments], env=self.env, cwd=self.folder, capture_output=True, text=True
        )
        if check and done.returncode:
            raise RuntimeError(f"headwater {' '.join(arguments)} failed: {done.stderr}")
        return done

    def processes(self, role: str) -> Iterator[tuple[Part, psutil.Process]]:
        for part in self.supervisor.parts:
            yield from ((part, each) for its_role, each in part.by_role() if its_role == role)

    def leader(self) -> Part | None:
        return self.supervisor.parts[0]

    def own_parts(self) -> Sequence[Part]:
        return [p for p in self.supervisor.parts if p.role in ("scheduler", "server", "worker")]

    def wal_bytes(self) -> int:
        return (self.state / "home" / "headwater.db-wal").stat().st_size
