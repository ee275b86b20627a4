"""`Stats`: metrics that a task emits are written to its log."""

import contextlib
import logging
import time
from collections.abc import Iterator

_log = logging.getLogger("airflow.stats")


class Stats:
    @staticmethod
    def gauge(stat: str, value: object, *args: object, **labels: object) -> None:
        _log.info("Metric %s: %s%s", stat, value, f" {labels}" if labels else "")

    @staticmethod
    def timing(stat: str, dt: object, **labels: object) -> None:
        Stats.gauge(stat, dt, **labels)

    @staticmethod
    def incr(stat: str, count: int = 1, *args: object, **labels: object) -> None:
        Stats.gauge(stat, f"{count:+}", **labels)

    @staticmethod
    def decr(stat: str, count: int = 1, *args: object, **labels: object) -> None:
        Stats.incr(stat, -count, **labels)

    @staticmethod
    @contextlib.contextmanager
    def timer(stat: str = "timer", **labels: object) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            Stats.gauge(stat, f"{time.monotonic() - started:.3f} s", **labels)
