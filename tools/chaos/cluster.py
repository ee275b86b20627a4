"""PostgreSQL and Redis at a hub, two hosts with a scheduler and a server, and two workers."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

from tests.support.postgres import find_programs
from tests.support.project import free_port
from tools.chaos.installation import HEADWATER, Installation
from tools.chaos.network import Loopback, Network
from tools.chaos.parts import Part, Supervisor

CONTROL_HOSTS, WORKER_HOSTS = ("north", "south"), ("east", "west")
_WAL_SEGMENT_MB = 1
_WORKER_TIMEOUT_SECONDS = 5
"""Shorter than the default, so that the long faults outlast it."""


class Cluster(Installation):
    title = "PostgreSQL and Celery on Redis, with two schedulers, two servers and two workers"

    def _start_parts(self) -> None:
        self.network = Loopback()
        if self.disk is not None:
            self.network = self.enter_context(closing(Network(CONTROL_HOSTS + WORKER_HOSTS)))
        self.supervisor = self.enter_context(closing(Supervisor()))
        self.env["HEADWATER_BROKER_URL"] = self._start_redis()
        self.env["HEADWATER_WORKER_TIMEOUT_SECONDS"] = str(_WORKER_TIMEOUT_SECONDS)
        storeless = dict(self.env)
        self.env["HEADWATER_DB"] = self._db_url = self._start_postgres()
        self.env["HEADWATER_SECRET_KEY"] = secrets.token_urlsafe(32)
        self.wait_until_ready()
        for host in CONTROL_HOSTS:
            address, port = self.network.address(host), free_port()
            self.urls.append(f"http://{address}:{port}")
            self._start("scheduler", host, self.env, self.dags)
            self._start("server", host, self.env, "--host", address, "--port", port)
        for host, urls in zip(WORKER_HOSTS, (self.urls, self.urls[::-1]), strict=True):
            flags = ("--name", host, "--server-url", ",".join(urls))
            self._start("worker", host, storeless, self.dags, *flags)
        self.wait_until_ready()

    def _start(self, role: str, host: str, env: dict[str, str], *arguments: object) -> None:
        command = [*self.network.on(host), *HEADWATER, role, *arguments]
        env = env | {"HEADWATER_HOME": str(self.state / host)}
        ready_words = "" if role == "scheduler" else " is up"
        self.supervisor.start(Part(role, host, command, env, self.folder, ready_words))

    def _start_redis(self) -> str:
        """It saves every second, so after a kill it brings back messages that were taken."""
        if (program := shutil.which("redis-server")) is None:
            sys.exit("redis-server is not installed.")
        (folder := self.state / "redis").mkdir()
        self.redis_dump, port = folder / "dump.rdb", free_port()
        command = [program, "--bind", self.network.hub, "--port", port, "--dir", folder]
        command += ["--save", "1 1", "--protected-mode", "no"]
        self.redis = Part("Redis", "hub", command, self.env, self.folder, "Ready to accept")
        self.supervisor.start(self.redis)
        return f"redis://{self.network.hub}:{port}/0"

    def _start_postgres(self) -> str:
        if (programs := find_programs()) is None:
            sys.exit("PostgreSQL is not installed.")
        self._data, port = self.state / "postgres", free_port()
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._make_database(programs, user)
        options = {
            "listen_addresses": self.network.hub,
            "port": port,
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",
            "min_wal_size": "32MB",
            "max_wal_size": "32MB",
        }
        command = [programs / "postgres", "-D", self._data]
        command += [f"--{name}={value}" for name, value in options.items()]
        self.postgres = Part(
            "PostgreSQL", "hub", command, self.env, self.folder, "ready to accept", user
        )
        self.supervisor.start(self.postgres)
        return f"postgresql://chaos@{self.network.hub}:{port}/postgres"

    def _make_database(self, programs: Path, user: str | None) -> None:
        self._data.mkdir(mode=0o700)
        if user:
            self.folder.chmod(0o755)
            shutil.chown(self._data, user)
        flags = ["--auth=trust", "--username=chaos", "--encoding=UTF8", "--no-sync"]
        flags.append(f"--wal-segsize={_WAL_SEGMENT_MB}")
        subprocess.run(
            [programs / "initdb", "-D", self._data, *flags],
            user=user,
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        with (self._data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")

    def leader(self) -> Part | None:
        """Only to aim faults: nothing is counted from the store's own tables."""
        try:
            with psycopg.connect(self._db_url, connect_timeout=2) as connection:
                pids = {pid for (pid,) in connection.execute("SELECT pid FROM lease")}
        except psycopg.Error:
            return None
        return next((part for part in self.own_parts() if part.process.pid in pids), None)

    def wal_bytes(self) -> int:
        return len(list((self._data / "pg_wal").glob("0*"))) * _WAL_SEGMENT_MB * 1024 * 1024
