"""A DAG's options, from `When(...)` or from `[dags."<dag_id>"]`, and the schedule they make."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from msgspec.structs import asdict, replace

from headwater.model.assets import AllOf, AnyOf, Condition
from headwater.model.definitions import Schedule
from headwater.model.errors import InvalidError
from headwater.model.options import DATA_DATE, EXTRA_PREFIX, CronTime, DagOptions, Gathering
from headwater.model.partitions import CustomMapper, Rollup
from headwater.model.timetables import CronInterval, CronTrigger
from headwater.rules import option_values as values
from headwater.rules.conditions import inputs_of
from headwater.rules.suggestions import nearest

_DEBOUNCES_PER_MAX_WAIT = 10


def _match(value: object) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise InvalidError(f"{value!r} must be 'data_date' or 'extra.<key>'.")
    prefix, dot, key = value.partition(".")
    if value == DATA_DATE or (prefix + dot == EXTRA_PREFIX and key.strip()):
        return str.__str__(value)
    guess = nearest(value, [DATA_DATE], cutoff=0.55) or EXTRA_PREFIX + (key if dot else value)
    fix = "" if guess == EXTRA_PREFIX else f" Did you mean {guess!r}?"
    raise InvalidError(f"{value!r} must be 'data_date' or 'extra.<key>'.{fix}")


KEYS: dict[str, Callable[[object], Any]] = {
    "match": _match,
    "expire_after": values.read_duration,
    "batch": values.read_switch,
    "debounce": values.read_duration,
    "max_wait": values.read_duration,
    "max_events": values.read_count,
    "wait_until": values.read_deadline,
    "count_skips": values.read_switch,
    "on_pause": lambda value: values.read_choice(value, ("drop", "keep")),
    "data_date_offset": values.read_offset,
}


def read_dag_options(given: Mapping[str, object]) -> DagOptions:
    """None is not given."""
    values.check_keys(given, KEYS)
    read = {}
    for key, value in given.items():
        if value is not None:
            with values.naming(key):
                read[key] = KEYS[key](value)
    options = DagOptions(**read)
    if fault := next(_contradictions(options), None):
        raise InvalidError(fault)
    return options


def overlaid(under: DagOptions, over: DagOptions) -> DagOptions:
    return replace(under, **_given(over))


def _given(options: DagOptions) -> dict[str, Any]:
    return {key: value for key, value in asdict(options).items() if value is not None}


def with_dag_options(schedule: Schedule, options: DagOptions) -> Schedule:
    """`schedule` is as Airflow would read it. Raises `InvalidError` for a contradiction."""
    if fault := next(_contradictions(options), None) or next(_misfits(schedule, options), None):
        raise InvalidError(fault)
    wait_until, timetable = options.wait_until, schedule.timetable
    if isinstance(wait_until, CronTime):
        clock_zone = _zone_of_same_clock(schedule, wait_until)
        wait_until = replace(wait_until, zone=clock_zone or schedule.zone)
        timetable = None if clock_zone else timetable
    usual_wait = options.debounce and options.debounce * _DEBOUNCES_PER_MAX_WAIT
    gathering = Gathering(
        match=options.match,
        expire_after=options.expire_after,
        debounce=options.debounce,
        max_wait=options.max_wait or usual_wait,
        max_events=options.max_events,
        wait_until=wait_until,
        count_skips=bool(options.count_skips),
        keep_on_pause=options.on_pause == "keep",
    )
    implied = schedule.batch or bool(options.debounce or options.max_events)
    return replace(
        schedule,
        timetable=timetable,
        batch=implied if options.batch is None else options.batch,
        gathering=gathering,
        data_date_offset=options.data_date_offset or timedelta(),
    )


def _zone_of_same_clock(schedule: Schedule, time: CronTime) -> str | None:
    """If the clock of an asset-or-time schedule ticks at just these times, its zone."""
    clock = schedule.timetable
    if schedule.gated or not isinstance(clock, CronInterval | CronTrigger):
        return None
    expressions = clock.expressions if isinstance(clock, CronTrigger) else (clock.expression,)
    return clock.zone if set(map(values.plain_cron, expressions)) == {time.expression} else None


def _contradictions(options: DagOptions) -> Iterator[str]:
    for key in ("debounce", "max_events", "match"):
        if options.batch is False and getattr(options, key) is not None:
            yield f"{key} puts several events in one run, and batch is false. Remove one of them."
    if options.debounce and options.max_wait and options.max_wait < options.debounce:
        yield "max_wait is shorter than debounce, which would never count. Make it longer."
    for key in ("debounce", "wait_until"):
        wait, life = getattr(options, key), options.expire_after
        if life is not None and isinstance(wait, timedelta) and life <= wait:
            yield f"events would expire while they wait. Make expire_after longer than {key}."


def _misfits(schedule: Schedule, options: DagOptions) -> Iterator[str]:
    if schedule.condition is None:
        for key in sorted(_given(options).keys() - {"data_date_offset"}):
            yield f"{key} is about asset events, and the schedule names no asset. Remove {key}."
        return
    if options.max_wait and not options.debounce:
        yield "max_wait only limits debounce. Set debounce, or use wait_until for a deadline."
    if options.match and schedule.partitioning:
        yield "a partitioned timetable pairs events by partition key already. Remove match."
    if options.batch is False and schedule.gated:
        yield "each tick of asset-and-time takes all events. Use max_events, not batch."
    if options.count_skips and _maps_with(schedule, Rollup, CustomMapper):
        yield "count_skips does not work with a rollup or a custom mapper. Use wait_until."
    if _maps_with(schedule, Rollup) and (options.max_events or options.batch is False):
        yield "a run that rolls partitions up takes all their events. Remove max_events and batch."
    if options.max_events and options.max_events < (needed := _needed(schedule.condition)):
        yield (
            f"max_events is {options.max_events}, and the condition needs {needed} events. "
            f"Make it {needed} or more."
        )


def _maps_with(schedule: Schedule, *kinds: type) -> bool:
    parts = schedule.partitioning
    mappers = (parts.default, *(mapper for _, mapper in parts.by_asset)) if parts else ()
    return any(isinstance(mapper, kinds) for mapper in mappers)


def _needed(condition: Condition) -> int:
    """The fewest events that meet it. Where its parts share an input, possibly too few."""
    if not isinstance(condition, AllOf | AnyOf):
        return 1
    counts = [_needed(part) for part in condition.parts]
    if isinstance(condition, AnyOf):
        return min(counts)
    shared = sum(len(inputs_of(part)) for part in condition.parts) > len(inputs_of(condition))
    return max(counts) if shared else sum(counts)
