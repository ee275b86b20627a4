"""Setting up each measured system, and what it needs, for as long as its workloads run."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.on_headwater import HeadwaterProject
from bench.project import Project, WorkloadError
from bench.trial import SQLITE
from tests.support.postgres import Postgres, find_programs


@contextlib.contextmanager
def projects_on(system: str, folder: Path) -> Iterator[Callable[[Path], Project]]:
    if system == SQLITE:
        yield HeadwaterProject
        return
    with contextlib.closing(_start_postgres()) as server:
        yield lambda root: HeadwaterProject(root, server.new_database())


def _start_postgres() -> Postgres:
    if not (programs := find_programs()):
        raise WorkloadError("PostgreSQL's `initdb` was not found. Install the server's programs.")
    return Postgres(programs)
