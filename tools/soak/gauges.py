"""What is measured after each round, and what counts as flat."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import psutil

from tools.chaos.installation import Installation

Sample = Mapping[tuple[str, str], float]
"""By (whose, unit)."""

_SLACK = {"MB": 2.0, "MB on disk": 4.0, "descriptors": 4, "threads": 4, "processes": 2}
_RELATIVE_SLACK = 0.03
_MB = 1024 * 1024


class Trend(NamedTuple):
    whose: str
    unit: str
    early: float
    late: float

    @property
    def is_flat(self) -> bool:
        return self.late <= self.early * (1 + _RELATIVE_SLACK) + _SLACK[self.unit]


def take_sample(site: Installation) -> Sample:
    """Warm parents come and go, so each role is read as its largest process."""
    sample: Counter[tuple[str, str]] = Counter({("WAL", "MB on disk"): site.wal_bytes() / _MB})
    for part in site.supervisor.parts:
        for role, process in part.by_role():
            sample["all but spares", "processes"] += role != "spare"
            if role in ("spare", "task", "other"):
                continue
            whose = part.name if role == part.role else f"{role} of {part.name}"
            with contextlib.suppress(psutil.NoSuchProcess):
                for unit, value in _readings(process):
                    sample[whose, unit] = max(sample[whose, unit], value)
    return sample


def _readings(process: psutil.Process) -> Iterator[tuple[str, float]]:
    memory = process.memory_info()
    yield "MB", (memory.rss - memory.shared) / _MB
    yield "descriptors", process.num_fds()
    yield "threads", process.num_threads()


def trends(samples: Sequence[Sample]) -> Iterator[Trend]:
    """The second quarter against the last, by their medians. The first is left to fill caches."""
    quarter = len(samples) // 4
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]
    for gauge in sorted({gauge for sample in samples for gauge in sample}):
        values = [[each[gauge] for each in part if gauge in each] for part in (early, late)]
        if all(values):
            yield Trend(*gauge, *map(statistics.median, values))
