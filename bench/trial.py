"""One workload's turn on one system."""

import itertools
from collections.abc import Callable
from pathlib import Path

from bench.figures import scaled
from bench.project import Project

SQLITE, POSTGRESQL = "sqlite", "postgresql"
HEADWATERS = (SQLITE, POSTGRESQL)
AIRFLOWS = ("airflow-2.11.2", "airflow-2.11.2-tuned", "airflow-3.4.0", "airflow-3.4.0-tuned")
EVERY_SYSTEM = HEADWATERS + AIRFLOWS
TITLES = {SQLITE: "SQLite", POSTGRESQL: "PostgreSQL"} | {
    system: system.capitalize().replace("-", " ") for system in AIRFLOWS
}


class Trial:
    def __init__(
        self,
        system: str,
        folder: Path,
        make_project: Callable[..., Project],
        *,
        scale: float,
        repeat: float,
    ) -> None:
        self.system, self.folder, self.scale, self._repeat = system, folder, scale, repeat
        self._make_project, self._numbers = make_project, itertools.count()

    @property
    def on_airflow(self) -> bool:
        return self.system in AIRFLOWS

    def project(self, *, from_nothing: bool = False) -> Project:
        """A new one, with a database of its own. On Headwater it is a `HeadwaterProject`.

        To save time, Airflow's database has its tables already, unless it starts `from_nothing`.
        """
        root = self.folder / str(next(self._numbers))
        return self._make_project(root, from_nothing=from_nothing)

    def size(self, count: int, least: int = 1) -> int:
        """Of the work, after `--scale`."""
        return max(least, scaled(count, self.scale))

    def rounds(self, count: int) -> int:
        """How often to measure, after `--repeat`. Airflow has time for one round."""
        return scaled(1 if self.on_airflow else count, self._repeat)
