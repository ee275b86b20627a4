"""One page of a list, with the addresses of its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

from headwater.web.links import Links

T = TypeVar("T")

PAGE_SIZE = 50

Number = Annotated[int, Query(ge=1, le=2**31 - 1)]
Before = Annotated[int | None, Query(ge=1, le=2**63 - 1)]


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    summary: str
    back: tuple[str, str] | None
    onward: tuple[str, str] | None
    """Each is a label and an address."""


def numbered(to: Links, rows: Sequence[T], number: int, size: int = PAGE_SIZE) -> Page[T]:
    """A number past the end gives the last page, as a live list may have shrunk."""
    number = min(number, max(1, -(-len(rows) // size)))
    start, end = (number - 1) * size, min(number * size, len(rows))
    return Page(
        rows[start:end],
        f"{start + 1:,} to {end:,} of {len(rows):,}",
        ("Previous", to.here(page=number - 1 if number > 2 else None)) if start else None,
        ("Next", to.here(page=number + 1)) if end < len(rows) else None,
    )


def backwards(
    to: Links,
    read: Callable[[int], Sequence[T]],
    id_of: Callable[[T], int],
    before: int | None,
    size: int = PAGE_SIZE,
) -> Page[T]:
    """Of a history, which is never counted. `read` takes a limit."""
    rows = read(size + 1)
    older = ("Older", to.here(before=id_of(rows[size - 1]))) if len(rows) > size else None
    newest = ("Newest", to.here(before=None)) if before else None
    return Page(rows[:size], "Newest first", newest, older)
