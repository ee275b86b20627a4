"""What an asset's checks make of an event, as far as that needs no user code."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from headwater.model.errors import CheckFailedError, InvalidError
from headwater.model.events import NewEvent
from headwater.model.options import AssetPolicy, Bound
from headwater.rules.event_details import with_details_from_extra

_MISSING = object()


def vetted(event: NewEvent, name: str, policy: AssetPolicy, *, from_task: bool) -> NewEvent:
    """The event with its warnings. Raises `CheckFailedError` if it breaks a blocking bound.

    It is also given what the policy takes from its extra, which must be readable.
    """
    if not (policy.from_extra or policy.bounds or policy.checks or event.warnings):
        return event
    try:
        event = with_details_from_extra(event, policy.from_extra)
    except InvalidError as error:
        raise CheckFailedError(f"Asset {name!r} cannot use this extra. {error}") from None
    verdicts = [(bound.blocking, breach(bound, event.extra)) for bound in policy.bounds]
    if failures := [why for blocking, why in verdicts if why and blocking]:
        raise CheckFailedError(failure_text(name, failures))
    warnings = [*event.warnings, *(why for _, why in verdicts if why)]
    if not from_task:
        warnings += (
            f"{check.name} was not run, as check functions run only on events from tasks"
            for check in policy.checks
        )
    return replace(event, warnings=tuple(dict.fromkeys(warnings)))


def failure_text(name: str, failures: list[str]) -> str:
    return f"Asset {name!r} failed a check: {'; '.join(dict.fromkeys(failures))}."


def breach(bound: Bound, extra: Mapping[str, Any]) -> str | None:
    """Why the extra is out of bounds, or None."""
    value = _look_up(extra, bound.key)
    if value is _MISSING:
        found = "is missing from the extra"
    elif isinstance(value, bool) or not isinstance(value, int | float):
        found = f"is {value!r:.60}, not a number"
    elif _or(bound.minimum, -math.inf) <= value <= _or(bound.maximum, math.inf):
        return None
    else:
        found = f"is {value!r:.60}"
    return f"{bound.key} {found}, and {'must' if bound.blocking else 'should'} be {_limits(bound)}"


def describe_checks(policy: AssetPolicy) -> Iterator[str]:
    for bound in policy.bounds:
        yield f"{bound.key} {_limits(bound)}{'' if bound.blocking else ' (warning)'}"
    for check in policy.checks:
        yield f"{check.name}(){'' if check.blocking else ' (warning)'}"


def _limits(bound: Bound) -> str:
    sides = (("at least", bound.minimum), ("at most", bound.maximum))
    return " and ".join(f"{side} {limit:.15g}" for side, limit in sides if limit is not None)


def _or(limit: float | None, otherwise: float) -> float:
    return otherwise if limit is None else limit


def _look_up(extra: Mapping[str, Any], key: str) -> object:
    """A key with dots names itself or, failing that, a value inside nested objects."""
    if key in extra:
        return extra[key]
    value: object = extra
    for part in key.split("."):
        value = value.get(part, _MISSING) if isinstance(value, Mapping) else _MISSING
    return value
