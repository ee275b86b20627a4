"""The figures of a run as a JSON file, and of several runs as one."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from bench.figures import Figure


class Result(Struct, frozen=True):
    system: str
    workload: str
    scale: float
    figure: Figure
    floor_ms: float | None
    """Measured on that system in the same run."""


class Failure(Struct, frozen=True):
    system: str
    workload: str
    message: str


class Results(Struct):
    machines: list[str] = []
    results: list[Result] = []
    failures: list[Failure] = []

    def save(self, path: Path) -> None:
        (partial := path.with_suffix(".partial")).write_bytes(
            msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"
        )
        partial.replace(path)


def merge(paths: Iterable[Path]) -> Results:
    """Where two files have one workload on one system at one scale, the later one counts."""
    merged = Results()
    for path in paths:
        read = msgspec.json.decode(path.read_bytes(), type=Results)
        again = {(each.system, each.workload, each.scale) for each in read.results}
        made_good = {(system, workload) for system, workload, _ in again}
        merged = Results(
            list(dict.fromkeys(merged.machines + read.machines)),
            [r for r in merged.results if (r.system, r.workload, r.scale) not in again]
            + read.results,
            [f for f in merged.failures if (f.system, f.workload) not in made_good] + read.failures,
        )
    return merged
