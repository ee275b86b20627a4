"""A project on a real Airflow: PostgreSQL, LocalExecutor, and nothing that listens beyond loopback.

Only what runs tasks is started: version 2's scheduler, and version 3's API server, scheduler and
DAG processor. Leaving out the triggerer, the log server and version 2's web server favours Airflow.
"""

import contextlib
import os
import secrets
import socket
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import psycopg

from bench.project import Project, WorkloadError, with_descendants
from tests.support.project import free_port

SETTLING_SECONDS = 2
_LOADED = """
SELECT count(DISTINCT fileloc), count(*) FILTER (
    WHERE dag_id NOT IN (SELECT dag_id FROM serialized_dag)
) FROM dag WHERE last_parsed_time > %s
"""
_FAILED = "SELECT count(*) FROM task_instance WHERE state = 'failed'"
_SCHEDULING = "SELECT count(*) FROM job WHERE job_type = 'SchedulerJob' AND state = 'running'"


@dataclass(frozen=True)
class Airflow:
    venv: Path
    major: int
    tuned: bool

    def settings(self, db_url: str, port: int) -> dict[str, str]:
        driver = "+psycopg2" if self.major == 2 else "+psycopg"
        settings = {
            "database.sql_alchemy_conn": db_url.replace("+psycopg", driver),
            "core.executor": "LocalExecutor",
            "core.load_examples": "false",
            "core.dags_are_paused_at_creation": "false",
            "core.hostname_callable": "socket.gethostname",
            "usage_data_collection.enabled": "false",
        }
        if self.major == 3:
            settings["api.base_url"] = f"http://127.0.0.1:{port}"
            settings["core.execution_api_server_url"] = f"http://127.0.0.1:{port}/execution/"
            settings["api_auth.jwt_secret"] = secrets.token_hex(32)
        if self.tuned:
            parsing = "scheduler" if self.major == 2 else "dag_processor"
            settings |= {
                "scheduler.scheduler_idle_sleep_time": "0.02",
                "core.parallelism": "8",
                "scheduler.max_dagruns_to_create_per_loop": "200",
                "scheduler.max_dagruns_per_loop_to_schedule": "200",
                f"{parsing}.min_file_process_interval": "86400",
            }
        return {f"AIRFLOW__{k.replace('.', '__').upper()}": v for k, v in settings.items()}


class AirflowProject(Project):
    patience_seconds = 180

    def __init__(self, root: Path, airflow: Airflow, db_url: str, *, migrated: bool) -> None:
        super().__init__(root)
        self._airflow, self._migrated, self._port = airflow, migrated, free_port()
        self._address = db_url.replace("+psycopg", "")
        self._started: dict[str, subprocess.Popen] = {}
        self.env |= airflow.settings(db_url, self._port) | {
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.dags),
            "PATH": f"{airflow.venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        self.env.pop("PYTHONPATH", None)

    def migrate(self) -> None:
        self._command("db", "migrate")

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        if not self._migrated:
            self.migrate()
        with psycopg.connect(self._address, autocommit=True) as self._database:
            try:
                self._start_all()
                yield
                if failed := self._row(_FAILED)[0]:
                    print(f"  ({failed} of Airflow's tasks failed)")
            finally:
                self._kill_all()

    def _start_all(self) -> None:
        files = len(list(self.dags.glob("*.py")))
        if self._airflow.major == 2 and files > 1:
            # Two files that are parsed at once race to insert a dataset which they share, and the
            # loser stays unloaded until it is parsed again.
            self._command("dags", "reserialize")
        began = datetime.now(UTC)
        if self._airflow.major == 3:
            self._start("api-server", "--host", "127.0.0.1", "--port", str(self._port))
            self._start("dag-processor")
            if not self._migrated:
                # This start has a task that is due, which would fail if it found no API server.
                self.wait_for(self._api_answers, "Airflow's API server")
        self._start("scheduler", "--skip-serve-logs")
        if self._airflow.major == 3:
            self.wait_for(self._api_answers, "Airflow's API server")
        self.wait_for(lambda: self._row(_LOADED, began) == (files, 0), "Airflow to load the DAGs")
        self.wait_for(lambda: self._row(_SCHEDULING) == (1,), "Airflow's scheduler")

    def _start(self, part: str, *arguments: str) -> None:
        with (self.root / f"{part}.log").open("wb") as log:
            self._started[part] = subprocess.Popen(
                ["airflow", part, *arguments],
                env=self.env,
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _kill_all(self) -> None:
        """Stop them first, so that none forks a child that would be missed."""
        stopped: set[psutil.Process] = set()
        while more := set(self.processes()) - stopped:
            _signal_each(more, psutil.Process.suspend)
            stopped |= more
        _signal_each(stopped, psutil.Process.kill)
        for process in self._started.values():
            process.wait()

    def _api_answers(self) -> bool:
        with contextlib.suppress(OSError, httpx.TransportError):
            # A bare connection first, as it takes next to nothing from the start.
            socket.create_connection(("127.0.0.1", self._port)).close()
            url = f"http://127.0.0.1:{self._port}/execution/health"
            return httpx.get(url, trust_env=False, timeout=30).is_success
        return False

    def _row(self, query: str, *parameters: object) -> tuple:
        return self._database.execute(query, parameters).fetchone()

    def _command(self, *arguments: str) -> None:
        done = subprocess.run(
            ["airflow", *arguments],
            env=self.env,
            cwd=self.root,
            capture_output=True,
            text=True,
            timeout=self.patience_seconds,
        )
        if done.returncode:
            said = (done.stdout + done.stderr)[-3000:]
            raise WorkloadError(f"`airflow {' '.join(arguments)}` failed:\n{said}")

    def trigger(self, dag_id: str) -> None:
        self._command("dags", "trigger", dag_id)

    def wait_until_quiet(self) -> None:
        """Airflow polls, so it may never be. Its DAGs are loaded by now."""
        self.wait_at_most(SETTLING_SECONDS, lambda: self.busy_share(0.5) < 0.2)

    def processes(self) -> list[psutil.Process]:
        roots = (each.pid for each in self._started.values() if each.returncode is None)
        return [process for pid in roots for process in with_descendants(pid)]

    def check_health(self) -> None:
        for part, process in self._started.items():
            if process.poll() is not None:
                said = (self.root / f"{part}.log").read_text()[-3000:]
                raise WorkloadError(f"Airflow's {part} ended:\n{said}")
        if error := self._row("SELECT stacktrace FROM import_error"):
            raise WorkloadError(f"Airflow could not load a DAG file:\n{error[0]}")


def _signal_each(processes: set[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            send(process)
