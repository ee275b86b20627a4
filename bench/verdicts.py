"""Holding Headwater's figures to their targets."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench.figures import Figure, Target
from bench.results import Result
from bench.trial import AIRFLOWS, HEADWATERS


class Verdict(NamedTuple):
    result: Result
    asked: str
    reached: str
    met: bool


def number(value: float) -> str:
    """Three digits that matter, and no exponent."""
    if not math.isfinite(value) or value == int(value):
        return f"{value:,.0f}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(0, 2 - magnitude)}f}"


def amount(figure: Figure) -> str:
    bound = "" if not figure.capped else "less than " if figure.is_rate else "more than "
    return f"{bound}{number(figure.value)} {figure.unit}".rstrip()


def best_airflow(result: Result, results: Sequence[Result]) -> Result | None:
    """A capped figure counts as its cap, which can only favour Airflow."""
    key = result.workload, result.scale, result.figure.name
    theirs = [
        each
        for each in results
        if each.system in AIRFLOWS and (each.workload, each.scale, each.figure.name) == key
    ]
    choose = max if result.figure.is_rate else min
    return choose(theirs, key=lambda each: each.figure.value, default=None)


def lead(ours: Figure, theirs: Figure) -> float:
    """How many times better ours is."""
    better, worse = (theirs, ours) if ours.is_rate else (ours, theirs)
    return worse.value / better.value if better.value else float("inf")


def judge(results: Sequence[Result]) -> Iterator[Verdict]:
    """A target that compares with a figure which was not measured is left out."""
    for result in results:
        for target in result.figure.targets if result.system in HEADWATERS else ():
            if held := _held(target, result, results):
                value, unit, at_least = held
                met = value >= target.limit if at_least else value <= target.limit
                asked = f"at {'least' if at_least else 'most'} {number(target.limit)} {unit}"
                met = met and not result.figure.capped
                yield Verdict(result, asked.rstrip(), number(value), met)


def _held(
    target: Target, result: Result, results: Sequence[Result]
) -> tuple[float, str, bool] | None:
    """The number that is held to the limit, its unit, and whether more is better."""
    figure = result.figure
    match target.of:
        case "value":
            return figure.value, figure.unit, figure.is_rate
        case "p99" if figure.p99 is not None:
            return figure.p99, f"{figure.unit} at p99", False
        case "floor" if result.floor_ms:
            return figure.value / result.floor_ms, "times the floor", False
        case "airflow" if best := best_airflow(result, results):
            return lead(figure, best.figure), "times better than Airflow", True
        case "other":
            for each in reversed(results):
                if (each.system, each.workload, each.figure.name) == (result.system, *target.other):
                    ratio = figure.value / each.figure.value
                    return ratio, f"times that of {each.workload}", figure.is_rate
    return None
