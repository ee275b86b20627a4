"""What a workload reports."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: str


def timing(name: str, seconds: Sequence[float]) -> Figure:
    """The p99 is by nearest rank, so of fewer than 100 samples it is the largest."""
    median_ms = statistics.median(seconds) * 1000
    p99_ms = sorted(seconds)[math.ceil(len(seconds) * 0.99) - 1] * 1000
    return Figure(name, f"median {median_ms:,.2f} ms   p99 {p99_ms:,.2f} ms   n={len(seconds)}")


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))
