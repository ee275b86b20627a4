"""The least that a durable hand-off to a new process can cost: one synced commit and one fork.

The commit is a one-row INSERT through the bare driver, on an open connection. The fork is of an
interpreter that has imported the SDK and a DAG file, and is timed until the child runs code.
Both are timed in a tight loop, with warm caches, and nothing else is counted.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

import psycopg

from bench.dag_files import PRELUDE
from bench.figures import Figure, timing
from bench.on_headwater import HeadwaterProject
from bench.trial import SQLITE, Trial

FLOOR = "the floor: one synced commit and one fork"
WARM_UP, ROUNDS = 10, 20
FORKING = """
import gc, struct
with dag("floor"):
    stamping("work", outlets=[Asset("bench://floor")])

gc.freeze()
reader, writer = os.pipe()
for _ in range({rounds}):
    began = time.monotonic()
    if (pid := os.fork()) == 0:
        os.write(writer, struct.pack("d", time.monotonic()))
        os._exit(0)
    print(struct.unpack("d", os.read(reader, 8))[0] - began)
    os.waitpid(pid, 0)
"""


class Floor:
    """A shared machine's speed drifts, so it is sampled in between what it is compared with."""

    def __init__(self, trial: Trial) -> None:
        self._project = project = trial.project()
        project.write("floor.py", PRELUDE + FORKING.format(rounds=WARM_UP + ROUNDS))
        self._connect = _sqlite if trial.system == SQLITE else _postgresql
        self._commits: list[float] = []
        self._forks: list[float] = []

    def sample(self) -> None:
        printed = self._project.command("python", f"{self._project.dags}/floor.py")
        self._forks += [float(word) for word in printed.split()][WARM_UP:]
        with closing(self._connect(self._project)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS floor (n INT)")
            self._commits += [_commit_seconds(database) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]

    def figures(self) -> Iterator[Figure]:
        yield timing("one synced commit", self._commits)
        yield timing("one fork", self._forks)
        yield timing(FLOOR, [sum(each) for each in zip(self._commits, self._forks, strict=True)])


def _sqlite(project: HeadwaterProject) -> sqlite3.Connection:
    database = sqlite3.connect(project.root / "floor.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    return database


def _postgresql(project: HeadwaterProject) -> psycopg.Connection:
    return psycopg.connect(project.db_url.replace("+psycopg", ""), autocommit=True)


def _commit_seconds(database: sqlite3.Connection | psycopg.Connection) -> float:
    began = time.perf_counter()
    database.execute("INSERT INTO floor VALUES (1)")
    return time.perf_counter() - began
