"""The checks and conversions of an operator's attributes, whenever one is set."""

from collections.abc import Callable, Iterator, KeysView, ValuesView
from datetime import datetime, timedelta
from typing import Any

from headwater.model.definitions import DEFAULT_POOL
from headwater.model.states import TriggerRule
from headwater.sdk import timezone

CALLBACKS = (
    "on_execute_callback",
    "on_success_callback",
    "on_failure_callback",
    "on_retry_callback",
    "on_skipped_callback",
)

_FOR_EVER = timedelta(days=36_500)
_FORMER_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}


def as_list(one_or_many: Any) -> list[Any]:
    if isinstance(one_or_many, set | frozenset):
        return sorted(one_or_many, key=repr)
    if isinstance(one_or_many, list | tuple | KeysView | ValuesView | Iterator):
        return list(one_or_many)
    return [one_or_many] if one_or_many else []


def as_moment(value: object) -> datetime | None:
    """In UTC. A date without a zone is in the project's default zone."""
    if value is None:
        return None
    if isinstance(value, str):
        value = timezone.parse(value)
    if not isinstance(value, datetime):
        raise TypeError("use a datetime")
    moment: datetime = timezone.convert_to_utc(value)
    return moment


def _span(value: object) -> timedelta | None:
    if value is None or isinstance(value, timedelta):
        return value
    if not isinstance(value, int | float):
        raise TypeError("use a timedelta or a number of seconds")
    return timedelta(seconds=value)


def reachable(timeout: timedelta | None) -> timedelta | None:
    """One such as `timedelta.max` is no limit, and cannot be added to a date."""
    return None if isinstance(timeout, timedelta) and timeout >= _FOR_EVER else timeout


def _timeout(value: object) -> timedelta | None:
    if not (value is None or isinstance(value, timedelta)):
        raise ValueError("use a timedelta")
    return reachable(value)


def _whole(value: Any) -> int:
    try:
        return int(value)
    except (TypeError, ValueError):
        raise TypeError("use a whole number") from None


def _slots(value: object) -> int:
    if _whole(value) < 1:
        raise ValueError("use 1 or more")
    return _whole(value)


def _limit(value: object) -> int | None:
    return None if value is None else _whole(value)


def _trigger_rule(value: Any) -> TriggerRule:
    name = getattr(value, "value", value)
    try:
        return TriggerRule(_FORMER_RULES.get(name, name))
    except (ValueError, TypeError):
        raise ValueError(f"use one of {', '.join(TriggerRule)}") from None


def _pool(value: object) -> str:
    if not (value is None or isinstance(value, str)):
        raise TypeError("use a pool's name")
    return value or DEFAULT_POOL


CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*CALLBACKS, "inlets", "outlets"), as_list),
    "start_date": as_moment,
    "end_date": as_moment,
    "retries": lambda value: _whole(value or 0),
    "retry_delay": _span,
    "max_retry_delay": _span,
    "execution_timeout": _timeout,
    "priority_weight": _whole,
    "pool": _pool,
    "pool_slots": _slots,
    "max_active_tis_per_dag": _limit,
    "max_active_tis_per_dagrun": _limit,
    "trigger_rule": _trigger_rule,
}

SUBCLASSES_MAY_REUSE = frozenset({"start_date", "end_date", "pool"})
"""Names that operators also use for arguments of their own, such as a templated date."""


def converted(task_id: str | None, name: str, value: object) -> Any:
    try:
        return CONVERSIONS[name](value)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Task {task_id!r} cannot have {name}={value!r}: {error}.") from None
