"""Choosing, ordering and paging the members of a collection, wherever it is kept."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from headwater.model.base import Record

T = TypeVar("T")
U = TypeVar("U")


class Match(StrEnum):
    IS = "is"
    ONE_OF = "one_of"
    """The value is a list, in which None stands for a field that is not set."""
    AT_LEAST = "at_least"
    OVER = "over"
    AT_MOST = "at_most"
    UNDER = "under"
    LIKE = "like"
    """It holds one of a list of patterns, in any case. `%` is any text and `_` any character."""
    BEGINS = "begins"
    """It begins with one of a list of texts."""


class Criterion(Record, frozen=True):
    """A field that has many values, such as tags, meets it if one of them does."""

    field: str
    match: Match
    value: Any


class Ordering(Record, frozen=True):
    """Members whose field is not set come last, in either direction."""

    field: str
    descending: bool = False


class Search(Record, frozen=True):
    criteria: tuple[Criterion, ...] = ()
    order: tuple[Ordering, ...] = ()
    """Ties are broken by the collection's own order, so that pages never overlap."""
    limit: int | None = None
    offset: int = 0

    def narrowed(self, *criteria: Criterion, **equal: Any) -> "Search":
        """A keyword whose value is None asks for nothing."""
        same = [Criterion(name, Match.IS, v) for name, v in equal.items() if v is not None]
        return Search((*self.criteria, *criteria, *same), self.order, self.limit, self.offset)


class Found(NamedTuple, Generic[T]):
    """One page."""

    items: Sequence[T]
    total: int
    """How many members meet the criteria, on all pages."""

    def map(self, convert: Callable[[T], U]) -> "Found[U]":
        return Found([convert(item) for item in self.items], self.total)
