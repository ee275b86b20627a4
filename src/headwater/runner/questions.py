"""Ask an author's own timetable or partition mapper what the scheduler needs to know."""

import inspect
import traceback
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from headwater.model.dialects import DialectChoice
from headwater.model.events import Event
from headwater.model.jobs import AskInterval, AskRoutes, AskTicks, JobReport, Routing
from headwater.model.limits import MAX_ID_CHARS
from headwater.model.timetables import Interval, Tick
from headwater.rules.partitions import pointers_to, route_by
from headwater.sdk.dag import DAG
from headwater.sdk.describe import describe
from headwater.sdk.enums import DagRunType
from headwater.sdk.partitions.describe import default_fan_out_cap
from headwater.sdk.timetables import (
    DagRunInfo,
    PartitionedAssetTimetable,
    TimeRestriction,
    Timetable,
)
from headwater.sdk.timetables.base import info_of, interval_of, tick_of
from headwater.sdk.timetables.describe import clock_of, overrides
from headwater.sdk.timezone import convert_to_utc

MAX_TICKS_PER_ANSWER = 100_000


def answer(job: AskTicks | AskInterval | AskRoutes, dag: DAG) -> JobReport:
    """An error in the author's code is reported, with the line that raised it."""
    timetable = clock_of(dag.timetable)
    try:
        if isinstance(job, AskRoutes):
            return JobReport(routings=tuple(_routing(timetable, event) for event in job.events))
        if isinstance(job, AskInterval):
            return JobReport(interval=_manual_interval(timetable, job))
        if job.latest is not None:
            return JobReport(ticks=_ticks_in_range(timetable, job))
        tick = _tick_after(timetable, job.last, _restriction_of(dag))
        return JobReport(ticks=(_named(timetable, tick),) if tick else ())
    except _BadAnswerError as error:
        cause = str(error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"raised {type(error).__name__} at {frame.filename}:{frame.lineno}: {error}"
    return JobReport(error=f"The timetable {type(timetable).__name__} of {dag.dag_id!r} {cause}")


class _BadAnswerError(Exception):
    """The rest of a sentence about the timetable."""


def _restriction_of(dag: DAG) -> TimeRestriction:
    schedule = describe(dag, "", DialectChoice(dag.dialect)).schedule
    earliest, latest = convert_to_utc(schedule.start_date), convert_to_utc(schedule.end_date)
    return TimeRestriction(earliest, latest, schedule.catchup_clock)


def _tick_after(
    timetable: Timetable, last: Tick | None, restriction: TimeRestriction
) -> Tick | None:
    tick = _ask(timetable, last, restriction)
    if last and tick and not _follows(tick, last) and tick.run_after > last.run_after:
        # `last` came from another timetable, and its run already has this logical date.
        tick = _ask(timetable, tick, restriction)
    if last and tick and not _follows(tick, last):
        raise _BadAnswerError(
            f"gave a run for {tick.logical_date or tick.run_after}, which does not come after "
            "its last one. Start from last_automated_data_interval."
        )
    return tick


def _ask(timetable: Timetable, last: Tick | None, restriction: TimeRestriction) -> Tick | None:
    info = timetable.next_dagrun_info_v2(
        last_dagrun_info=info_of(last) if last else None, restriction=restriction
    )
    if not isinstance(info, DagRunInfo | None):
        raise _BadAnswerError(f"gave {info!r} as its next run. Return a DagRunInfo, or None.")
    return tick_of(info) if info else None


def _follows(tick: Tick, last: Tick) -> bool:
    if tick.logical_date and last.logical_date:
        return tick.logical_date > last.logical_date
    if tick.run_after == last.run_after:
        return tick.partition_key != last.partition_key
    return tick.run_after > last.run_after


def _ticks_in_range(timetable: Timetable, job: AskTicks) -> tuple[Tick, ...]:
    earliest, latest = convert_to_utc(job.earliest), convert_to_utc(job.latest)
    found: Iterator[Tick]
    if list_partitions := getattr(timetable, "iter_partition_dagrun_infos", None):
        found = map(tick_of, list_partitions(earliest=earliest, latest=latest))
    else:
        found = _replay(timetable, TimeRestriction(earliest, latest, catchup=True))
    ticks = tuple(islice(found, MAX_TICKS_PER_ANSWER + 1))
    if len(ticks) > MAX_TICKS_PER_ANSWER:
        raise _BadAnswerError(f"has over {MAX_TICKS_PER_ANSWER:,} runs in that range. Narrow it.")
    return tuple(tick for tick in ticks if earliest is None or _date_of(tick) >= earliest)


def _replay(timetable: Timetable, restriction: TimeRestriction) -> Iterator[Tick]:
    """It stops at the end of the range even if the timetable does not."""
    tick = _tick_after(timetable, None, restriction)
    while tick and restriction.latest and _date_of(tick) <= restriction.latest:
        yield tick
        tick = _tick_after(timetable, tick, restriction)


def _date_of(tick: Tick) -> datetime:
    return tick.logical_date or tick.partition_date or tick.run_after


def _named(timetable: Timetable, tick: Tick) -> Tick:
    if not overrides(timetable, "generate_run_id"):
        return tick
    info = info_of(tick)
    dates = {"logical_date": info.logical_date, "run_after": info.run_after}
    # Airflow 2 passes the first and Airflow 3 the second. The signature says which is expected.
    wanted = dates.keys() & inspect.signature(timetable.generate_run_id).parameters
    given = {name: dates[name] for name in wanted} or dates
    keyed = {"partition_key": tick.partition_key} if tick.partition_key else {}
    run_id = timetable.generate_run_id(
        run_type=DagRunType.SCHEDULED, data_interval=info.data_interval, **given, **keyed
    )
    if not (isinstance(run_id, str) and 0 < len(run_id) <= MAX_ID_CHARS and run_id.isprintable()):
        raise _BadAnswerError(
            f"gave {run_id!r} as a run id. Return 1 to {MAX_ID_CHARS} printable characters."
        )
    return replace(tick, run_id=run_id)


def _manual_interval(timetable: Timetable, job: AskInterval) -> Interval:
    interval = timetable.infer_manual_data_interval(run_after=convert_to_utc(job.run_after))
    if not isinstance(interval, tuple) or len(interval) != 2:
        raise _BadAnswerError(f"gave {interval!r} for a manual run. Return a DataInterval.")
    return interval_of(interval)


def _routing(timetable: Timetable, event: Event) -> Routing:
    if not isinstance(timetable, PartitionedAssetTimetable):
        raise _BadAnswerError("no longer maps partitions.")
    if overrides(timetable, "get_partition_mapper"):
        mapper = timetable.get_partition_mapper(name=event.asset.name, uri=event.asset.uri)
    else:
        by_asset = timetable.mappers_by_pointer()
        named = (by_asset[pointer] for pointer in pointers_to(event) if pointer in by_asset)
        mapper = next(named, timetable.default_partition_mapper)
    return route_by(mapper, event, default_fan_out_cap())
