"""Placeholders for values that only a running task can know."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headwater.sdk.operator import BaseOperator


class ArgNotSet:
    """The type of `NOTSET`, which marks a missing argument where None is a real value."""

    def __repr__(self) -> str:
        return "NOTSET"

    def __reduce__(self) -> str:
        return "NOTSET"


NOTSET: Any = ArgNotSet()

Reference = tuple["BaseOperator", str]
"""A task, and the key of one of its XComs."""


class Resolvable:
    """Stands in an operator's template field, and is replaced just before the task runs."""

    def iter_references(self) -> Iterator[Reference]:
        """The XComs that the value is made from."""
        return iter(())

    def resolve(self, context: Mapping[str, Any]) -> Any:
        raise NotImplementedError


def references_in(value: object) -> Iterator[Reference]:
    """The XComs named by the placeholders in `value`, at any depth of built-in containers."""
    if isinstance(value, Resolvable):
        yield from value.iter_references()
    elif isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str | int | float):
                yield from references_in(item)
