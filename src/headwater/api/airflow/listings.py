"""The filters, orders and paging of a list, as a table that reads a request and describes it."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from fastapi import Request
from pydantic import Field, TypeAdapter, ValidationError

from headwater.api.inputs import MAX_LISTED, Count, Moment, Text
from headwater.api.routing import Document, not_supported, not_valid
from headwater.model.errors import InvalidError
from headwater.model.searches import Criterion, Match, Ordering, Search

MAX_PAGE = 100
"""As on Airflow, a larger limit is cut down to this."""
ANY = "~"

_MAX_ORDERINGS = 10
_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")
_BOUNDS = {"gte": Match.AT_LEAST, "lte": Match.AT_MOST, "gt": Match.OVER, "lt": Match.UNDER}
_Pattern = Annotated[Text, Field(pattern=r"^[^|]*(\|[^|]*){0,49}$")]
_Orders = Annotated[list[Text], Field(max_length=_MAX_ORDERINGS)]

Given = Mapping[str, Any]


class Filter(NamedTuple):
    kind: Any
    criteria: Callable[[Any, Given], Iterable[Criterion]] = lambda _value, _given: ()
    """From its own value and those of all the parameters."""
    default: Any = None


def many(kind: Any) -> Any:
    return Annotated[list[kind], Field(max_length=MAX_LISTED)]


def compared(name: str, match: Match, kind: Any) -> Filter:
    return Filter(kind, lambda value, _: [Criterion(name, match, value)])


def equal(name: str, kind: Any = Text) -> Filter:
    return compared(name, Match.IS, kind)


def one_of(
    name: str, kind: Any = Text, read: Callable[[Any], Iterable[Any]] | None = None
) -> Filter:
    """`read` gives the stored values that one given value stands for."""

    def criteria(values: list[Any], _: Given) -> list[Criterion]:
        wanted = values if read is None else [each for value in values for each in read(value)]
        return [Criterion(name, Match.ONE_OF, wanted)] if values else []

    return Filter(many(kind), criteria)


def only_if(name: str) -> Filter:
    """On by default. Turned off, it lets all through."""
    return Filter(bool, lambda on, _: [Criterion(name, Match.IS, True)] if on else [], True)


def pattern(name: str, match: Match = Match.LIKE) -> Filter:
    def criteria(text: str, _: Given) -> list[Criterion]:
        parts = [part.strip() for part in text.split("|") if part.strip()]
        return [Criterion(name, match, parts)] if parts and text != ANY else []

    return Filter(_Pattern, criteria)


def patterns(stem: str, name: str | None = None) -> dict[str, Filter]:
    return {
        f"{stem}_pattern": pattern(name or stem),
        f"{stem}_prefix_pattern": pattern(name or stem, Match.BEGINS),
    }


def between(stem: str, name: str | None = None, kind: Any = Moment) -> dict[str, Filter]:
    """Airflow 2's two bounds."""
    return dict(list(bounds(stem, name, kind).items())[:2])


def bounds(stem: str, name: str | None = None, kind: Any = Moment) -> dict[str, Filter]:
    """Airflow 3's four."""
    return {f"{stem}_{end}": compared(name or stem, match, kind) for end, match in _BOUNDS.items()}


def by(*names: str, **renamed: str) -> dict[str, str]:
    """What a list can be ordered by, each with its field. The first is the default."""
    return {name: name for name in names} | renamed


@dataclass(frozen=True)
class Listing:
    orders: Mapping[str, str]
    filters: Mapping[str, Filter] = field(default_factory=dict)

    def parameters(self, page_size: int, in_body: bool) -> dict[str, Filter]:
        prefix = "page_" if in_body else ""
        return {
            f"{prefix}limit": Filter(Count, default=page_size),
            f"{prefix}offset": Filter(Count, default=0),
            "order_by": Filter(Text if in_body else _Orders),
            **self.filters,
        }

    def search(self, given: Given, in_body: bool) -> Search:
        """`given` holds every parameter, read."""
        prefix = "page_" if in_body else ""
        criteria = (
            criterion
            for name, each in self.filters.items()
            if given[name] is not None
            for criterion in each.criteria(given[name], given)
        )
        names = given["order_by"] or ()
        order = (self._ordering(n) for n in ([names] if isinstance(names, str) else names))
        default = Ordering(next(iter(self.orders.values())))
        limit, offset = min(given[f"{prefix}limit"], MAX_PAGE), given[f"{prefix}offset"]
        return Search(tuple(criteria), tuple(order) or (default,), limit, offset)

    def _ordering(self, text: str) -> Ordering:
        name = text.removeprefix("-")
        if name not in self.orders:
            raise InvalidError(
                f"Headwater cannot order this list by {name[:100]!r}. "
                f"Give order_by one of: {', '.join(self.orders)}."
            )
        return Ordering(self.orders[name], descending=text.startswith("-"))


def read_query(request: Request, parameters: Mapping[str, Filter]) -> Given:
    given: dict[str, Any] = {}
    for name in parameters.keys() & request.query_params.keys():
        texts, kind = request.query_params.getlist(name), parameters[name].kind
        if _is_list(kind):
            given[name] = texts
        elif len(texts) > 1:
            raise not_valid("query", name, "It may be given only once")
        else:
            # A time's `+` arrives as a space unless its sender escaped it.
            given[name] = _OFFSET.sub(r"\1+\2", texts[0]) if kind is Moment else texts[0]
    return _read(given, parameters, "query")


def read_body(body: object, parameters: Mapping[str, Filter]) -> Given:
    if not isinstance(body, dict):
        raise InvalidError("The body must be a JSON object.")
    given = {name: value for name, value in body.items() if value is not None}
    for name in given.keys() - parameters.keys():
        raise not_supported("body", name, list(parameters))
    return _read(given, parameters, "body")


def _read(given: Given, parameters: Mapping[str, Filter], place: str) -> Given:
    values = {name: each.default for name, each in parameters.items()}
    for name, value in given.items():
        try:
            values[name] = _adapter(parameters[name].kind).validate_python(value)
        except ValidationError as error:
            raise not_valid(place, name, error.errors()[0]["msg"]) from None
    return values


def _is_list(kind: Any) -> bool:
    return get_origin(kind) is Annotated and get_origin(get_args(kind)[0]) is list


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def schemas_of(parameters: Mapping[str, Filter]) -> dict[str, Document]:
    return {
        name: _adapter(each.kind).json_schema()
        | ({} if each.default is None else {"default": each.default})
        for name, each in parameters.items()
    }
