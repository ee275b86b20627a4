"""The machine, and the least that a durable hand-off to a new process can cost on it."""

import os
import platform
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil

from bench.figures import Figure, timing

ROUNDS = 200


def measure(folder: Path) -> Iterator[Figure]:
    memory_gib = psutil.virtual_memory().total / 2**30
    yield Figure("hardware", f"{_processor()}, {os.cpu_count()} cores, {memory_gib:.0f} GiB")
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    yield Figure("software", f"{platform.system()} {platform.release()}, {versions}")
    yield Figure("file system", _file_system(folder))
    yield Figure("load average at the start", f"{os.getloadavg()[0]:.2f}")
    with closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE floor (n INT)"
        )
        rounds = [(_commit_seconds(database), _fork_seconds()) for _ in range(ROUNDS)]
    yield timing("one synced commit", [commit for commit, _ in rounds])
    yield timing("one fork", [fork for _, fork in rounds])
    yield timing("floor: one synced commit and one fork", [sum(each) for each in rounds])


def _commit_seconds(database: sqlite3.Connection) -> float:
    began = time.perf_counter()
    database.execute("INSERT INTO floor VALUES (1)")
    return time.perf_counter() - began


def _fork_seconds() -> float:
    """Until the child is running."""
    reader, writer = os.pipe()
    began = time.perf_counter()
    if (pid := os.fork()) == 0:
        os.write(writer, b".")
        os._exit(0)
    os.read(reader, 1)
    took = time.perf_counter() - began
    os.waitpid(pid, 0)
    os.close(reader)
    os.close(writer)
    return took


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def _file_system(folder: Path) -> str:
    around = [p for p in psutil.disk_partitions(all=True) if folder.is_relative_to(p.mountpoint)]
    return max(around, key=lambda p: len(p.mountpoint)).fstype if around else "unknown"
