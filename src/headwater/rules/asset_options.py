"""An asset's options, from `Asset(...)` or from `[assets."<uri>"]`, as its policy."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.options import DATA_DATE, VERSION, AssetPolicy, Bound, CronTime
from headwater.rules.alerts import read_urls
from headwater.rules.option_values import (
    check_keys,
    naming,
    read_choice,
    read_deadline,
    read_switch,
)
from headwater.rules.zones import zone_of


def _freshness(policy: AssetPolicy, value: object) -> AssetPolicy:
    return replace(policy, freshness=read_deadline(value))


def _timezone(policy: AssetPolicy, value: object) -> AssetPolicy:
    if not isinstance(policy.freshness, CronTime):
        raise InvalidError('it needs a freshness that is a time, such as "06:30", beside it.')
    name = str(getattr(value, "key", value))
    try:
        zone_of(name)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    return replace(policy, freshness=replace(policy.freshness, zone=name))


def _alerts(policy: AssetPolicy, value: object) -> AssetPolicy:
    return replace(policy, alerts=read_urls(value))


def _external(policy: AssetPolicy, value: object) -> AssetPolicy:
    return replace(policy, external=read_switch(value))


def _from_extra(policy: AssetPolicy, value: object) -> AssetPolicy:
    both = (DATA_DATE, VERSION)
    if isinstance(value, bool):
        return replace(policy, from_extra=both if value else ())
    named = value if isinstance(value, list | tuple) else [value]
    return replace(policy, from_extra=tuple(sorted({read_choice(key, both) for key in named})))


def _bounds(policy: AssetPolicy, value: object, *, lower: bool, blocking: bool) -> AssetPolicy:
    """These take the place of the policy's bounds of the same kind."""
    if not isinstance(value, Mapping):
        raise InvalidError(f"{value!r} must map keys of extra to numbers, as in {{rows = 1}}.")
    bounds = [b for b in policy.bounds if (b.minimum is not None, b.blocking) != (lower, blocking)]
    for key, limit in value.items():
        is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
        if not isinstance(key, str) or not is_number or not abs(limit) < 1e300:
            raise InvalidError(f"{key!r} has {limit!r}. Give a key of extra, and a number.")
        low, high = (float(limit), None) if lower else (None, float(limit))
        bounds.append(Bound(key, low, high, blocking))
    bounds.sort(key=lambda bound: (not bound.blocking, bound.key, bound.minimum is None))
    return replace(policy, bounds=tuple(bounds))


KEYS: dict[str, Callable[[AssetPolicy, object], AssetPolicy]] = {
    "freshness": _freshness,
    "timezone": _timezone,
    "alerts": _alerts,
    "min": partial(_bounds, lower=True, blocking=True),
    "max": partial(_bounds, lower=False, blocking=True),
    "warn_min": partial(_bounds, lower=True, blocking=False),
    "warn_max": partial(_bounds, lower=False, blocking=False),
    "external": _external,
    "from_extra": _from_extra,
}
"""Applied in this order, whatever order they were written in."""


def with_asset_options(policy: AssetPolicy, given: Mapping[str, object]) -> AssetPolicy:
    """`policy`, with each option that is given in the place of its own. None is not given."""
    check_keys(given, KEYS)
    for key, apply in KEYS.items():
        if given.get(key) is not None:
            with naming(key):
                policy = apply(policy, given[key])
    _check_bounds(policy.bounds)
    return policy


def _check_bounds(bounds: tuple[Bound, ...]) -> None:
    highest = {(b.key, b.blocking): b.maximum for b in bounds if b.maximum is not None}
    for bound in bounds:
        high = highest.get((bound.key, bound.blocking), math.inf)
        if bound.minimum is not None and bound.minimum > high:
            raise InvalidError(
                f"{bound.key!r} must be at least {bound.minimum:g} and at most {high:g}, which "
                "no number is. Correct one of the bounds."
            )
