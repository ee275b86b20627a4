"""Running the check functions of a task's outlets, before its success is reported."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from msgspec.structs import replace

from headwater.model.assets import ByUri
from headwater.model.errors import CheckFailedError, NotFoundError
from headwater.model.events import NewEvent
from headwater.model.jobs import RunTask
from headwater.model.options import AssetFunction
from headwater.model.queries import AssetChecks, GetChecks
from headwater.rules.checks import failure_text
from headwater.runner.asset_functions import find_function
from headwater.runner.tracebacks import as_reason, reason_of
from headwater.sdk import channel
from headwater.sdk.asset_functions import assets_with_policy
from headwater.sdk.assets import Asset
from headwater.sdk.calling import determine_kwargs
from headwater.sdk.context import Context
from headwater.sdk.logs import task_logger

log = task_logger()


@dataclass(frozen=True)
class CheckedEvent:
    """What a check function is given: an event that has yet to be recorded."""

    asset: Asset
    extra: dict[str, Any]
    data_date: date | None
    version: str | None
    partition_key: str | None


def check_events(new: Sequence[NewEvent], job: RunTask, context: Context) -> tuple[NewEvent, ...]:
    """The events with their warnings. Raises `CheckFailedError` if a blocking check fails."""
    pointers = dict.fromkeys(event.asset for event in new) if job.has_checks else {}
    stored = {pointer: channel.ask(GetChecks(pointer)) for pointer in pointers}
    return tuple(_check_event(event, stored.get(event.asset), job, context) for event in new)


def _check_event(
    event: NewEvent, stored: AssetChecks | None, job: RunTask, context: Context
) -> NewEvent:
    own = assets_with_policy(event.asset.value) if isinstance(event.asset, ByUri) else []
    asset = Asset.from_stored(stored.asset) if stored else next(iter(own), None)
    if asset is None:
        return event
    data_date = event.data_date or job.run.data_date
    extra = copy.deepcopy(event.extra)
    subject = CheckedEvent(asset, extra, data_date, event.version, event.partition_key)
    checks = [*(stored.checks if stored else ()), *(c for each in own for c in each.policy.checks)]
    verdicts = list(_run_all(checks, subject, context))
    if failures := [why for blocking, why in verdicts if blocking]:
        raise CheckFailedError(failure_text(asset.name, failures))
    for _, why in verdicts:
        log.warning("Asset %r has a warning: %s.", asset.name, why)
    return replace(event, warnings=(*event.warnings, *(why for _, why in verdicts)))


def _run_all(
    checks: Sequence[AssetFunction], subject: CheckedEvent, context: Context
) -> Iterator[tuple[bool, str]]:
    """Of each that fails or cannot be found: whether it blocks, and why."""
    done: set[tuple[int, bool]] = set()
    for check in checks:
        try:
            function = find_function(subject.asset.uri, check)
        except NotFoundError as error:
            yield check.blocking, as_reason(str(error)).rstrip(".")
            continue
        if (id(function), check.blocking) not in done:
            done.add((id(function), check.blocking))
            if (why := _verdict(check.name, function, subject, context)) is not None:
                yield check.blocking, as_reason(why).rstrip(".")


def _verdict(
    name: str, function: Callable[..., Any], subject: CheckedEvent, context: Context
) -> str | None:
    try:
        result = function(subject, **determine_kwargs(function, [subject], context))
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
        if inspect.isgenerator(result):
            return f"{name} is a generator, but must return its verdict"
        if isinstance(result, str) and result:
            return f"{name} says: {result}"
        return None if result is None or result else f"{name} returned {result!r:.60}"
    except (Exception, SystemExit) as error:
        log.exception("The check %s of asset %r raised an error.", name, subject.asset.name)
        return f"{name} raised {reason_of(error)}"
