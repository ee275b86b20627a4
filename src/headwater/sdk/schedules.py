"""From what an author gives as `schedule=` to the plain fields that the scheduler reads."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from enum import Enum

from dateutil.relativedelta import relativedelta

from headwater.model import timetables as data
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import Schedule
from headwater.model.dialects import Dialect
from headwater.model.partitions import CustomMapper, Partitioning
from headwater.rules import clocks, dialects
from headwater.rules.grids import NEVER
from headwater.sdk import channel, findings, timetables
from headwater.sdk.assets import Asset, AssetAll, BaseAsset
from headwater.sdk.partitions.describe import describe_mapper
from headwater.sdk.timetables.base import Timetable, instant
from headwater.sdk.timetables.describe import clock_of, describe_clock, overrides
from headwater.sdk.timezone import as_zone, utcnow, zone_name
from headwater.sdk.when import without_options


class _NotGiven(Enum):
    NOT_GIVEN = "not given"


NOT_GIVEN = _NotGiven.NOT_GIVEN
"""No `schedule=` at all, which in Airflow 2 is not the same as None."""


def meaning_of(dialect: Dialect) -> dialects.Meaning:
    """What `dialect` means under the Airflow settings of this process's project."""
    connected = channel.connected()
    return dialects.meaning(dialect, connected.settings.airflow_config if connected else {})


def timetable_of(schedule: object, dialect: Dialect, timezone: str | tzinfo | None) -> Timetable:
    meaning, schedule = meaning_of(dialect), without_options(schedule)
    if schedule is NOT_GIVEN:
        schedule = meaning.default_schedule
    if schedule is None:
        return timetables.NullTimetable()
    if isinstance(schedule, Timetable):
        return schedule
    if isinstance(schedule, str):
        return _from_text(schedule, meaning, timezone)
    if isinstance(schedule, timedelta | relativedelta):
        if meaning.delta_intervals:
            return timetables.DeltaDataIntervalTimetable(schedule)
        return timetables.DeltaTriggerTimetable(schedule)
    if isinstance(schedule, BaseAsset | Collection) and not isinstance(schedule, Mapping | bytes):
        return timetables.AssetTriggeredTimetable(schedule)
    if isinstance(schedule, type) and issubclass(schedule, Timetable):
        raise ValueError(f"The schedule is the class {schedule.__name__}. Call it to make one.")
    raise ValueError(
        f"{schedule!r} is not a schedule. Give a cron expression, a preset such as '@daily', "
        "a timedelta, a timetable, assets, or None."
    )


def _from_text(text: str, meaning: dialects.Meaning, timezone: str | tzinfo | None) -> Timetable:
    if text == "@once":
        return timetables.OnceTimetable()
    if text == "@continuous":
        return timetables.ContinuousTimetable()
    if text.lower() in ("none", "@none"):
        raise ValueError(f"The schedule is the text {text!r}. Write None, without quotes.")
    if meaning.cron_intervals:
        return timetables.CronDataIntervalTimetable(text, as_zone(timezone))
    return timetables.CronTriggerTimetable(text, as_zone(timezone))


def describe_schedule(
    schedule: object,
    *,
    dialect: Dialect,
    timezone: str | tzinfo | None,
    start_date: datetime | None,
    end_date: datetime | None,
    catchup: bool | None,
    dag_id: str | None = None,
    place: findings.Place | None = None,
) -> tuple[Schedule, tuple[AssetDefinition, ...]]:
    """The schedule, and the assets that it declares. `dag_id` and `place` are for findings."""
    meaning = meaning_of(dialect)
    timetable = timetable_of(schedule, dialect, timezone)
    timetable.validate()
    clock = describe_clock(timetable)
    waited = timetable.asset_condition or getattr(timetable, "dataset_condition", AssetAll())
    catches_up = meaning.catchup if catchup is None else bool(catchup)
    # Airflow 2's default schedule with no start date never runs, and people rely on that.
    lacks_start = bool(clock) and start_date is None and schedule is not NOT_GIVEN
    if lacks_start and catchup:
        raise ValueError("catchup=True needs a start_date to catch up from. Give the DAG one.")
    described = Schedule(
        timetable=clock,
        condition=waited.condition() if any(waited.leaves()) else None,
        gated=timetable.asset_gated and any(waited.leaves()),
        start_date=instant(start_date) if start_date else None,
        end_date=instant(end_date) if end_date else None,
        zone=zone_name(timezone),
        catchup_clock=catches_up and not lacks_start,
        catchup_events=catches_up and meaning.catchup_covers_events,
        batch=_batches(timetable, meaning),
        partitioning=_partitioning(timetable),
        dated=meaning.dated,
    )
    for code, message, fix in _doubts(timetable, described, lacks_start and catches_up):
        findings.report(code, message, fix, place=place, dag_id=dag_id)
    assets = [leaf.definition() for leaf in waited.leaves() if isinstance(leaf, Asset)]
    return described, tuple(assets)


def _batches(timetable: Timetable, meaning: dialects.Meaning) -> bool:
    if not isinstance(timetable, timetables.AssetTriggeredTimetable):
        return True
    if timetable.batch_asset_events is not None:
        return bool(timetable.batch_asset_events)
    return meaning.batch_events or timetable.get_batching_requirement() is not None


def _partitioning(timetable: Timetable) -> Partitioning | None:
    if not isinstance(timetable, timetables.PartitionedAssetTimetable):
        return None
    if overrides(timetable, "get_partition_mapper"):
        return Partitioning(CustomMapper(type(timetable).__qualname__))
    by_asset = timetable.mappers_by_pointer().items()
    return Partitioning(
        describe_mapper(timetable.default_partition_mapper),
        tuple((pointer, describe_mapper(mapper)) for pointer, mapper in by_asset),
    )


def _doubts(
    timetable: Timetable, schedule: Schedule, cannot_catch_up: bool
) -> Iterable[tuple[str, str, str]]:
    """The code, message and fix of each way in which the schedule may surprise its author."""
    clock, start, end = schedule.timetable, schedule.start_date, schedule.end_date
    if cannot_catch_up:
        message = "The DAG catches up by default but has no start_date, so it starts from now."
        yield "no-start-date", message, "Give it a start_date, or catchup=False."
    if timetable.asset_condition is not None and schedule.condition is None:
        message = "The schedule's list of assets is empty, so no event starts this DAG."
        yield "empty-schedule", message, "Name an asset, or write schedule=None."
    if clock and start and end and end < start:
        message = "The DAG's end_date is before its start_date, so its clock never runs it."
        yield "never-scheduled", message, "Correct one of the dates."
    if _never_matches(clock):
        message = f"No date to come matches the schedule {timetable.summary!r}."
        yield "never-scheduled", message, "Correct the day or month, or write schedule=None."
    if start and getattr(clock_of(timetable), "limits_first_run", False):
        message = "run_immediately has no effect on a DAG with a start_date: its past tick runs."
        yield "ignored-argument", message, "Remove run_immediately or the start_date."
    if overrides(timetable, "group_asset_events"):
        message = f"{type(timetable).__name__}.group_asset_events is never called."
        yield "ignored-argument", message, "Choose with batch_asset_events=True or False."
    for uri in _unused_mappers(timetable):
        message = f"partition_mapper_config names {uri!r}, which the DAG does not wait for."
        yield "ignored-argument", message, "Add it to assets=, or remove its mapper."


def _unused_mappers(timetable: Timetable) -> list[str]:
    """The assets given a mapper but not waited for, where no name or alias could stand for them."""
    if not isinstance(timetable, timetables.PartitionedAssetTimetable):
        return []
    waited = {leaf.pointer for leaf in timetable.asset_condition.leaves()}
    if not all(isinstance(pointer, ByUri) for pointer in waited):
        return []
    unused = (pointer for pointer in timetable.mappers_by_pointer() if pointer not in waited)
    return [pointer.value for pointer in unused if isinstance(pointer, ByUri)]


def _never_matches(clock: data.Timetable | None) -> bool:
    if not isinstance(clock, data.CronInterval | data.CronTrigger | data.CronPartitions):
        return False
    return clocks.grid_of(clock).after(instant(utcnow())) >= NEVER
