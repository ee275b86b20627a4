"""A project on a real `headwater up`, with default settings."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import psutil
import sqlalchemy as sa

from bench.project import Project, WorkloadError, with_descendants

HEADWATER = [sys.executable, "-m", "headwater"]
STOP_SECONDS = 30


class HeadwaterProject(Project):
    def __init__(self, root: Path, db_url: str | None = None) -> None:
        """With no `db_url`, the store is the home's SQLite file."""
        super().__init__(root)
        self.log = root / "up.log"
        self.db_url = db_url or f"sqlite:///{self.home / 'headwater.db'}"
        self.env["HEADWATER_HOME"] = str(self.home)
        if db_url:
            self.env["HEADWATER_DB"] = db_url

    def running(self) -> AbstractContextManager[None]:
        return self.up("--unpause")

    @contextlib.contextmanager
    def up(self, *flags: str) -> Iterator[None]:
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*HEADWATER, "up", self.dags, "--port", "0", *flags],
                env=self.env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            self.wait_for(lambda: "Headwater is up" in self.log.read_text(), "the start")
            yield
        finally:
            self._stop()

    def _stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    @property
    def port(self) -> int:
        return int(re.search(r"http://127\.0\.0\.1:(\d+)", self.log.read_text())[1])

    def web_server(self) -> psutil.Process:
        for process in self.processes()[1:]:
            with contextlib.suppress(psutil.NoSuchProcess):
                if any(each.laddr.port == self.port for each in process.net_connections("tcp")):
                    return process
        raise WorkloadError(f"No child of `headwater up` listens on port {self.port}.")

    def command(self, *arguments: str) -> str:
        """Its standard output."""
        command = [*HEADWATER, *arguments]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise WorkloadError(f"`headwater {' '.join(arguments)}` failed: {done.stderr}")
        return done.stdout

    def trigger(self, dag_id: str) -> None:
        self.command("dags", "trigger", dag_id)

    def query(self, sql: str) -> list[tuple]:
        with sa.create_engine(self.db_url, poolclass=sa.NullPool).connect() as connection:
            return [tuple(row) for row in connection.execute(sa.text(sql))]

    def count_tasks(self, state: str) -> int:
        return self.query(f"SELECT count(*) FROM task_instance WHERE state = '{state}'")[0][0]

    def processes(self) -> list[psutil.Process]:
        return with_descendants(self.process.pid)

    def check_health(self) -> None:
        output = self.log.read_text()
        if self.process.poll() is not None or " failed " in output or " error " in output:
            raise WorkloadError(f"Headwater said:\n{output[-3000:]}")
