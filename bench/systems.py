"""Making projects on each measured system, and the PostgreSQL server that most of them need."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import psycopg

from bench.on_airflow import Airflow, AirflowProject
from bench.on_headwater import HeadwaterProject
from bench.project import Project, WorkloadError
from bench.trial import POSTGRESQL, SQLITE
from tests.support.postgres import Postgres, find_programs

CONNECTIONS = 300
"""Airflow 2 opens several for each running task, which can pass the usual 100."""


class Systems:
    def __init__(self, folder: Path, venvs: Mapping[str, Path]) -> None:
        """`venvs` holds Airflow's virtual environments, by version."""
        self._folder, self._venvs = folder, venvs
        self._templates: dict[Path, str] = {}
        self._numbers = itertools.count()

    def project(self, system: str, root: Path, *, from_nothing: bool) -> Project:
        """Unless it is to start `from_nothing`, Airflow's database has its tables already."""
        if system == SQLITE:
            return HeadwaterProject(root)
        if system == POSTGRESQL:
            return HeadwaterProject(root, self._new_database())
        version = system.split("-")[1]
        airflow = Airflow(self._venvs[version], int(version[0]), system.endswith("-tuned"))
        if from_nothing:
            return AirflowProject(root, airflow, self._new_database(), migrated=False)
        return AirflowProject(
            root, airflow, self._new_database(self._template(airflow)), migrated=True
        )

    def close(self) -> None:
        if "_postgres" in vars(self):
            self._postgres.close()

    def _template(self, airflow: Airflow) -> str:
        if airflow.venv not in self._templates:
            url = self._new_database()
            name = url.rpartition("/")[2]
            AirflowProject(self._folder / name, airflow, url, migrated=False).migrate()
            self._templates[airflow.venv] = name
        return self._templates[airflow.venv]

    def _new_database(self, template: str = "template1") -> str:
        name = f"bench_{next(self._numbers)}"
        _execute(self._postgres, f"CREATE DATABASE {name} TEMPLATE {template}")
        # Or this one's pages, and the last workload's, would be written during the measurement.
        _execute(self._postgres, "CHECKPOINT")
        return f"postgresql+psycopg://tester@127.0.0.1:{self._postgres.port}/{name}"

    @cached_property
    def _postgres(self) -> Postgres:
        if not (programs := find_programs()):
            raise WorkloadError(
                "PostgreSQL's `initdb` was not found. Install the server, or add `--on sqlite`."
            )
        server = Postgres(programs)
        _execute(server, f"ALTER SYSTEM SET max_connections = {CONNECTIONS}")
        server.stop()
        server.start()
        return server


def _execute(server: Postgres, statement: str) -> None:
    address = f"postgresql://tester@127.0.0.1:{server.port}/postgres"
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(statement)
