"""A value that costs a query, and so is fetched only if someone looks at it."""

import operator
from collections.abc import Callable
from typing import Any

_UNSET = object()


class Lazy:
    """Stands in for its value where no lookup can unwrap it, as in `**context`."""

    __slots__ = ("_fetch", "_value")

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch
        self._value: Any = _UNSET

    @property
    def __wrapped__(self) -> Any:
        if self._value is _UNSET:
            self._value = self._fetch()
        return self._value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return operator.getitem, ((self.__wrapped__,), 0)


def unwrap(value: Any) -> Any:
    return value.__wrapped__ if type(value) is Lazy else value


def _swapped(apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda value, other: apply(other, value)


def _forward(name: str, apply: Callable[..., Any]) -> None:
    def method(self: Lazy, *others: Any) -> Any:
        return apply(self.__wrapped__, *map(unwrap, others))

    setattr(Lazy, f"__{name}__", method)


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "getitem", "contains", "index"):
    _forward(_name, getattr(operator, _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
    _forward(_name, getattr(operator, _name))
    _forward(f"r{_name}", _swapped(getattr(operator, _name)))
for _function in (str, repr, bool, int, hash, format, len, iter):
    _forward(_function.__name__, _function)
