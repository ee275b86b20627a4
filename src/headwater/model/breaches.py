"""What an audit of the store finds."""

from typing import Any

from headwater.model.base import Record

ROWS_SHOWN = 20


class Breach(Record, frozen=True):
    check: str
    message: str
    table: str
    count: int
    rows: tuple[dict[str, Any], ...]
    """The first few, by the columns that name them."""


class Verification(Record, frozen=True):
    breaches: tuple[Breach, ...]
    warnings: tuple[Breach, ...]
    """Limits that are exceeded, but that somebody may just have lowered."""
    counts: dict[str, int]
    """Of runs, task instances, events, and deliveries in each state."""
