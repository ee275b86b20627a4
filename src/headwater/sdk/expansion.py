"""What a task or a group is mapped over, and the arguments of each instance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headwater.model.definitions import FixedWidth, ProductWidth, Width
from headwater.model.limits import MAX_MAPPED_WIDTH
from headwater.sdk.resolving import NOTSET, Reference, Resolvable, references_in
from headwater.sdk.results import expansions_of, instances_in
from headwater.sdk.xcom_arg import XComArg, mappable_items


class Arguments(NamedTuple):
    values: dict[str, Any]
    fetched: frozenset[str]
    """The names whose values came from XComs. They are data, and never rendered as templates."""


class Expansion(Resolvable):
    def width(self) -> Width:
        raise NotImplementedError

    def length(self, context: Mapping[str, Any]) -> int:
        raise NotImplementedError

    def arguments_at(self, index: int, context: Mapping[str, Any]) -> Arguments:
        raise NotImplementedError

    def arguments(self, context: Mapping[str, Any]) -> Arguments:
        """Those of the running instance."""
        ti = context["ti"]
        levels = expansions_of(context["dag"].task_dict[ti.task_id])
        if self not in levels:
            raise ValueError(
                f"Task {ti.task_id!r} uses an argument of a mapped group that it is not in."
            )
        inner = levels[levels.index(self) + 1 :]
        return self.arguments_at(ti.map_index // instances_in(inner, context), context)


def _items(source: object, context: Mapping[str, Any]) -> Sequence[Any]:
    if isinstance(source, XComArg):
        return source.resolve_items(context)
    return mappable_items(source, source)


def _width(source: Any) -> Width:
    return source.width() if isinstance(source, XComArg) else FixedWidth(len(source))


def _check_size(subject: str, count: int) -> None:
    if count > MAX_MAPPED_WIDTH:
        raise ValueError(
            f"{subject} would have {count:,} instances, and the limit is {MAX_MAPPED_WIDTH:,}. "
            "Map over batches of items."
        )


class Product(Expansion):
    """`expand(a=..., b=...)`: every combination, with the last argument varying fastest."""

    def __init__(self, subject: str, sources: Mapping[str, Any]) -> None:
        if not sources:
            raise TypeError(f"{subject} has nothing to expand over. Give expand() an argument.")
        for name, source in sources.items():
            if isinstance(source, MappedArgument):
                raise NotImplementedError(
                    f"{subject} cannot expand over {name!r}, an argument of a mapped group. "
                    "Flatten the items in a task, and expand over its output."
                )
            if isinstance(source, str | bytes) or not isinstance(
                source, XComArg | Sequence | Mapping
            ):
                raise ValueError(
                    f"{subject} cannot expand {name!r} over a {type(source).__name__}. "
                    "Give a list, a dict or a task's output; fixed arguments go in partial()."
                )
        self.sources = dict(sources)
        fixed = [part.count for part in map(_width, sources.values()) if type(part) is FixedWidth]
        _check_size(subject, math.prod(fixed))

    def iter_references(self) -> Iterator[Reference]:
        return references_in(self.sources)

    def width(self) -> Width:
        parts = tuple(map(_width, self.sources.values()))
        fixed = [part.count for part in parts if isinstance(part, FixedWidth)]
        if len(fixed) == len(parts):
            return FixedWidth(math.prod(fixed))
        return parts[0] if len(parts) == 1 else ProductWidth(parts)

    def length(self, context: Mapping[str, Any]) -> int:
        return math.prod(len(_items(source, context)) for source in self.sources.values())

    def arguments_at(self, index: int, context: Mapping[str, Any]) -> Arguments:
        values, fetched = {}, set()
        for name, source in reversed(self.sources.items()):
            items = _items(source, context)
            if not items:
                raise ValueError(f"{source!r} is empty now. Clear this task to expand it again.")
            index, position = divmod(index, len(items))
            values[name] = items[position]
            if isinstance(source, XComArg):
                fetched.add(name)
        return _resolved({name: values[name] for name in self.sources}, fetched, context)


class Rows(Expansion):
    """`expand_kwargs([...])`: one instance for each dict."""

    def __init__(self, subject: str, rows: Any) -> None:
        listed = isinstance(rows, Sequence) and all(isinstance(r, Mapping | XComArg) for r in rows)
        if not (listed or isinstance(rows, XComArg)):
            raise TypeError(
                f"{subject} needs a list of dicts or a task's output in expand_kwargs()."
            )
        self.subject = subject
        self.rows = rows
        width = self.width()
        _check_size(subject, width.count if isinstance(width, FixedWidth) else 0)

    def iter_references(self) -> Iterator[Reference]:
        return references_in(self.rows)

    def width(self) -> Width:
        return _width(self.rows)

    def length(self, context: Mapping[str, Any]) -> int:
        return len(_items(self.rows, context))

    def arguments_at(self, index: int, context: Mapping[str, Any]) -> Arguments:
        rows = _items(self.rows, context)
        row = rows[index % len(rows)]
        fetched = isinstance(self.rows, XComArg) or isinstance(row, XComArg)
        if isinstance(row, XComArg):
            row = row.resolve(context)
        if not (isinstance(row, Mapping) and all(isinstance(name, str) for name in row)):
            raise ValueError(
                f"{self.subject} needs dicts with string keys in expand_kwargs(), "
                f"but item {index} is {row!r}."
            )
        return _resolved(dict(row), set(row) if fetched else set(), context)


def _resolved(values: dict[str, Any], fetched: set[str], context: Mapping[str, Any]) -> Arguments:
    """Replace the outputs that the author listed as items."""
    for name, value in values.items():
        if isinstance(value, Resolvable):
            values[name] = value.resolve(context)
            fetched.add(name)
    return Arguments(values, frozenset(fetched))


class MappedArgument(Resolvable):
    """What a mapped group's function gets for a parameter: this instance's item."""

    def __init__(self, expansion: Expansion, name: str, default: Any = NOTSET) -> None:
        self._expansion = expansion
        self._name = name
        self._default = default

    def __repr__(self) -> str:
        return f"MappedArgument({self._name!r})"

    def iter_references(self) -> Iterator[Reference]:
        return self._expansion.iter_references()

    def resolve(self, context: Mapping[str, Any]) -> Any:
        values = self._expansion.arguments(context).values
        if self._name not in values and self._default is NOTSET:
            raise KeyError(f"An item given to expand_kwargs() has no {self._name!r}.")
        return values.get(self._name, self._default)
