"""Searches of collections that are small enough to be read whole."""

import fnmatch
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from headwater.model.searches import Criterion, Found, Match, Ordering, Search

T = TypeVar("T")

Fields = Mapping[str, Callable[[T], Any]]

COMPARISONS: dict[Match, Callable[[Any, Any], Any]] = {
    Match.IS: operator.eq,
    Match.AT_LEAST: operator.ge,
    Match.OVER: operator.gt,
    Match.AT_MOST: operator.le,
    Match.UNDER: operator.lt,
}
_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


def search_among(members: Iterable[T], fields: Fields[T], search: Search) -> Found[T]:
    chosen = list(members)
    for criterion in search.criteria:
        meets, read = _test(criterion), fields[criterion.field]
        chosen = [member for member in chosen if any(map(meets, _values(read(member))))]
    for ordering in reversed(search.order):
        chosen = _ordered(chosen, fields[ordering.field], ordering)
    return Found(chosen[search.offset :][: search.limit], len(chosen))


def _values(field: Any) -> Iterable[Any]:
    return field if isinstance(field, tuple | list | set) else (field,)


def _test(criterion: Criterion) -> Callable[[Any], Any]:
    wanted = criterion.value
    match criterion.match:
        case Match.ONE_OF:
            return lambda value: value in wanted
        case Match.BEGINS:
            return lambda value: value is not None and value.startswith(tuple(wanted))
        case Match.LIKE:
            # Unlike a plain `.*` for each `%`, what fnmatch builds cannot take exponential time.
            globs = (fnmatch.translate(f"*{each.translate(_AS_GLOB)}*") for each in wanted)
            pattern = re.compile("|".join(globs), re.IGNORECASE)
            return lambda value: value is not None and pattern.match(value)
    return lambda value: value is not None and COMPARISONS[criterion.match](value, wanted)


def _ordered(members: list[T], read: Callable[[T], Any], ordering: Ordering) -> list[T]:
    present = [member for member in members if read(member) is not None]
    unset = [member for member in members if read(member) is None]
    return sorted(present, key=read, reverse=ordering.descending) + unset
