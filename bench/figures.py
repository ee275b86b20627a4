"""What a workload reports."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Target(Struct, frozen=True, omit_defaults=True):
    """What Headwater must reach: at most `limit`, or at least that for a rate.

    `of` says what is held to it: the figure's `value`, its `p99`, its ratio to the `floor` or to
    the figure that `other` names as (workload, name), or its lead over the best `airflow`.
    """

    limit: float
    of: Literal["value", "p99", "floor", "airflow", "other"] = "value"
    other: tuple[str, str] | None = None


class Figure(Struct, frozen=True, omit_defaults=True):
    """Figures of one name are compared across systems. A unit that ends in "/s" is a rate."""

    name: str
    value: float
    unit: str
    p99: float | None = None
    samples: int | None = None
    targets: tuple[Target, ...] = ()
    capped: bool = False
    """The wait was given up, so the truth is worse than `value`."""
    note: str = ""

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


def timing(
    name: str, seconds: Sequence[float], *targets: Target, unit: str = "ms", note: str = ""
) -> Figure:
    """The median, in "ms" or "s". The p99 is by nearest rank: of under 100 samples, the largest."""
    factor = {"ms": 1000, "s": 1}[unit]
    p99 = sorted(seconds)[math.ceil(len(seconds) * 0.99) - 1]
    median = statistics.median(seconds)
    return Figure(name, median * factor, unit, p99 * factor, len(seconds), targets, note=note)


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))
