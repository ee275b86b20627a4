"""A DAG as each Airflow describes one."""

import os
from datetime import timedelta
from uuid import UUID

from headwater.api.airflow.views import BUNDLE, Manner, nulls
from headwater.api.routing import Document
from headwater.model.assets import AllOf, AnyOf, ByAlias, ByName, Condition
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.runs import DagStatus
from headwater.model.settings import Settings
from headwater.model.timetables import (
    Continuous,
    CronInterval,
    CronPartitions,
    CronTrigger,
    DeltaInterval,
    DeltaTrigger,
    Once,
    Span,
)
from headwater.operations.browsing import Edition
from headwater.operations.browsing_dags import DagEntry, owners_of
from headwater.rules.clocks import describe_timetable
from headwater.rules.conditions import describe_condition


def time_delta(span: timedelta | None) -> Document | None:
    if span is None:
        return None
    parts = {"days": span.days, "seconds": span.seconds, "microseconds": span.microseconds}
    return {"__type": "TimeDelta", **parts}


def version_document(edition: Edition) -> Document:
    return {
        "id": UUID(int=edition.version.id),
        "version_number": edition.version.number,
        "dag_id": edition.definition.dag_id,
        "dag_display_name": edition.display_name,
        "created_at": edition.version.created_at,
        "bundle_name": BUNDLE,
        **nulls("bundle_version", "bundle_url"),
    }


def summary(view: Manner, entry: DagEntry, settings: Settings) -> Document:
    dag, definition = entry.dag, entry.edition.definition
    interval = dag.next_tick and dag.next_tick.interval
    limited = (task.max_active_per_dag or task.max_active_per_run for task in definition.tasks)
    return {
        "dag_id": dag.dag_id,
        "dag_display_name": entry.edition.display_name,
        "is_paused": dag.paused,
        "last_parsed_time": entry.loaded_at,
        "last_expired": None,
        "fileloc": os.path.join(settings.runner.dags_folder, dag.file),
        "file_token": dag.dag_id,
        "owners": owners_of(definition),
        "description": definition.description,
        "timetable_description": _described(definition.schedule),
        "max_active_tasks": definition.max_active_tasks,
        "max_active_runs": definition.max_active_runs,
        "max_consecutive_failed_dag_runs": definition.max_consecutive_failed_runs,
        "has_task_concurrency_limits": any(limited),
        "has_import_errors": dag.status is DagStatus.BROKEN,
        "next_dagrun_data_interval_start": interval and interval.start,
        "next_dagrun_data_interval_end": interval and interval.end,
        **(_summary_of_v2(entry) if view.is_v2 else _summary_of_v1(entry)),
    }


def _summary_of_v1(entry: DagEntry) -> Document:
    definition, tick = entry.edition.definition, entry.dag.next_tick
    return {
        "is_active": entry.dag.status is not DagStatus.REMOVED,
        "is_subdag": False,
        "schedule_interval": _schedule_interval(definition.schedule),
        "tags": [{"name": tag} for tag in definition.tags],
        "next_dagrun": tick and tick.logical_date,
        "next_dagrun_create_after": tick and tick.run_after,
        **nulls("root_dag_id", "last_pickled", "scheduler_lock", "pickle_id", "default_view"),
    }


def _summary_of_v2(entry: DagEntry) -> Document:
    dag, schedule, tick = entry.dag, entry.edition.definition.schedule, entry.dag.next_tick
    owner = {"dag_id": dag.dag_id, "dag_display_name": entry.edition.display_name}
    repeats = not isinstance(schedule.timetable, Once | Continuous | None)
    by_partition = isinstance(schedule.timetable, CronPartitions)
    return {
        "is_stale": dag.status is DagStatus.REMOVED,
        "scheduling_state": "paused" if dag.paused else "active",
        "bundle_name": BUNDLE,
        "relative_fileloc": dag.file,
        "timetable_summary": _summarised(schedule, "Asset"),
        "timetable_partitioned": by_partition or schedule.partitioning is not None,
        "timetable_periodic": repeats,
        "is_backfillable": repeats,
        "tags": [{"name": tag, **owner} for tag in entry.edition.definition.tags],
        "next_dagrun_logical_date": tick and tick.logical_date,
        "next_dagrun_run_after": tick and tick.run_after,
        **nulls("last_parse_duration", "bundle_version", "allowed_run_types"),
    }


def details(view: Manner, entry: DagEntry, settings: Settings, running: int) -> Document:
    definition = entry.edition.definition
    schedule, condition = definition.schedule, definition.schedule.condition
    common = summary(view, entry, settings) | {
        "catchup": schedule.catchup_clock or schedule.catchup_events,
        "concurrency": definition.max_active_tasks,
        "doc_md": definition.doc,
        "start_date": schedule.start_date,
        "end_date": schedule.end_date,
        "timezone": schedule.zone,
        "is_paused_upon_creation": definition.paused_upon_creation,
        "params": params_document(definition),
        "last_parsed": entry.loaded_at,
        "render_template_as_native_obj": definition.native_templates,
        "template_search_path": None,
    }
    if not view.is_v2:
        return common | {
            "dag_run_timeout": time_delta(definition.run_timeout),
            "dataset_expression": condition and _expression(view, _as_tree(condition), definition),
        }
    return common | {
        "dag_run_timeout": definition.run_timeout,
        "asset_expression": condition and _expression(view, _as_tree(condition), definition),
        "owner_links": dict(definition.owner_links),
        "active_runs_count": running,
        "latest_dag_version": version_document(entry.edition),
        "default_args": None,
    }


def params_document(definition: DagDefinition) -> Document:
    return {
        each.name: {"value": each.default, "description": each.description, "schema": each.schema}
        for each in definition.params
    }


def _as_tree(condition: Condition) -> Condition:
    return condition if isinstance(condition, AllOf | AnyOf) else AllOf((condition,))


def _expression(view: Manner, condition: Condition, definition: DagDefinition) -> object:
    if isinstance(condition, AllOf | AnyOf):
        parts = [_expression(view, part, definition) for part in condition.parts]
        return {"all" if isinstance(condition, AllOf) else "any": parts}
    value = condition.value
    if isinstance(condition, ByAlias):
        return {"alias": {"name": value, "group": "asset"} if view.is_v2 else value}
    if not view.is_v2:
        return value
    if isinstance(condition, ByName):
        return {"asset_ref": {"name": value}}
    for asset in definition.assets:
        if asset.uri == value:
            return {"asset": {"uri": value, "name": asset.name, "group": asset.group}}
    return {"asset_ref": {"uri": value}}


def _described(schedule: Schedule) -> str:
    parts = [describe_timetable(schedule.timetable)] if schedule.timetable else []
    if schedule.condition is not None:
        parts.append(f"on {describe_condition(schedule.condition)}")
    return (" and " if schedule.gated else " or ").join(parts) or "only on request"


def _summarised(schedule: Schedule, word_for_assets: str) -> str | None:
    match schedule.timetable:
        case None:
            return None if schedule.condition is None else word_for_assets
        case CronInterval(expression=clock) | CronPartitions(expression=clock):
            pass
        case CronTrigger(expressions=expressions):
            clock = ", ".join(expressions)
        case other:
            clock = describe_timetable(other)
    joint = "and" if schedule.gated else "or"
    return clock if schedule.condition is None else f"{word_for_assets} {joint} {clock}"


def _schedule_interval(schedule: Schedule) -> Document | None:
    clock = schedule.timetable
    if isinstance(clock, DeltaInterval | DeltaTrigger) and clock.delta == Span(clock.delta.exact):
        return time_delta(clock.delta.exact)
    text = _summarised(schedule, "Dataset")
    return None if text is None else {"__type": "CronExpression", "value": text}
