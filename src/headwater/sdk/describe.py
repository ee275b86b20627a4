"""From a DAG as its author built it to the plain data that the scheduler reads."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

import msgspec

from headwater.model.assets import AssetDefinition
from headwater.model.base import decode, encode
from headwater.model.definitions import (
    DagDefinition,
    EdgeLabel,
    GroupDefinition,
    Loop,
    ParamDefinition,
    Schedule,
)
from headwater.model.dialects import DialectChoice
from headwater.model.errors import InvalidError
from headwater.rules.params import resolve_params
from headwater.sdk import findings, schedules
from headwater.sdk.assets import Asset, report_outlet_extra
from headwater.sdk.dag import DAG
from headwater.sdk.describe_tasks import COUNTLESS, assets_among, describe_tasks, text_of
from headwater.sdk.exceptions import AirflowDagInconsistent
from headwater.sdk.findings import line_in
from headwater.sdk.groups import LoopTaskGroup, MappedTaskGroup, TaskGroup
from headwater.sdk.ignored import report_ignored
from headwater.sdk.operator_fields import as_moment, reachable
from headwater.sdk.params import Param
from headwater.sdk.resolving import NOTSET


def describe(dag: DAG, file: str, dialect: DialectChoice) -> DagDefinition:
    """The same file always gives the same definition. An error has `.line`, if that is known."""
    dag.dialect = dialect.dialect
    try:
        dag.validate()
        definition = _checked(_describe(dag, file, dialect))
    except Exception as error:
        culprit = dag.task_dict.get(getattr(error, "task_id", None) or "", dag)
        with contextlib.suppress(AttributeError):
            error.line = line_in(file, culprit._trail)  # type: ignore[attr-defined]
        raise
    report_ignored(dag)
    return definition


def _describe(dag: DAG, file: str, dialect: DialectChoice) -> DagDefinition:
    schedule, waited_for = _schedule(dag)
    paused = dag.is_paused_upon_creation
    return DagDefinition(
        dag_id=dag.dag_id,
        file=file,
        tasks=describe_tasks(dag, file, listens=schedule.condition is not None),
        groups=tuple(_group(key, group) for key, group in dag.task_group_dict.items()),
        schedule=schedule,
        assets=_assets(dag, waited_for),
        dialect=dialect,
        params=_params(dag, schedule),
        max_active_runs=min(_max_active_runs(dag), COUNTLESS),
        max_active_tasks=dag.max_active_tasks,
        tasks_limited_per_run=schedules.meaning_of(dag.dialect).tasks_limited_per_run,
        max_consecutive_failed_runs=dag.max_consecutive_failed_dag_runs,
        run_timeout=reachable(dag.dagrun_timeout),
        fail_fast=dag.fail_fast,
        native_templates=bool(dag.render_template_as_native_obj),
        deadlines=tuple(alert.definition() for alert in dag.deadline),
        has_success_callback=bool(dag.on_success_callback),
        has_failure_callback=bool(dag.on_failure_callback),
        paused_upon_creation=None if paused is None else bool(paused),
        tags=tuple(sorted({str(getattr(tag, "value", tag)) for tag in dag.tags})),
        edge_labels=_edge_labels(dag),
        owner_links=tuple(sorted(dag.owner_links.items())),
        display_name=None if dag.dag_display_name == dag.dag_id else dag.dag_display_name,
        description=text_of(dag.description),
        doc=text_of(dag.doc_md),
        line=line_in(file, dag._trail),
    )


def _checked(definition: DagDefinition) -> DagDefinition:
    """As the scheduler will read it, so that a value of the wrong type harms only this DAG."""
    try:
        checked: DagDefinition = decode(encode(definition), DagDefinition)
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise AirflowDagInconsistent(
            f"DAG {definition.dag_id!r} has an argument of the wrong type: {error}."
        ) from None
    return checked


def _place(dag: DAG) -> findings.Place:
    return next(iter(dag._trail), findings.Place())


def _schedule(dag: DAG) -> tuple[Schedule, tuple[AssetDefinition, ...]]:
    """The clock runs from the earliest start of any task, and until the last of them ends."""
    spans = [task.active_dates for task in dag.tasks]
    starts = [as_moment(dag.start_date), *(start for start, _ in spans)]
    ends = [end for _, end in spans] if all(end for _, end in spans) else []
    return schedules.describe_schedule(
        dag.schedule_argument,
        dialect=dag.dialect,
        timezone=dag.timezone,
        start_date=min(filter(None, starts), default=None),
        end_date=as_moment(dag.end_date) or max(filter(None, ends), default=None),
        catchup=dag._catchup,
        dag_id=dag.dag_id,
        place=_place(dag),
    )


def _assets(dag: DAG, waited_for: Iterable[AssetDefinition]) -> tuple[AssetDefinition, ...]:
    declared: dict[int, Asset] = {}
    for task in dag.tasks:
        outlets = assets_among(task.outlets)
        for outlet in outlets:
            report_outlet_extra(outlet, dag.dag_id)
        for each in (*assets_among(task.inlets), *outlets):
            if isinstance(each, Asset):
                declared[id(each)] = each
    definitions = [*waited_for, *(asset.definition() for asset in declared.values())]
    return tuple({encode(definition): definition for definition in definitions}.values())


def _max_active_runs(dag: DAG) -> int:
    limit: int | None = dag.timetable.active_runs_limit
    if limit is None or dag.max_active_runs <= limit:
        return dag.max_active_runs
    if dag.max_active_runs_given:
        raise AirflowDagInconsistent(
            f"DAG {dag.dag_id!r} has max_active_runs={dag.max_active_runs}, and its schedule "
            f"allows {limit}. Set max_active_runs={limit}."
        )
    return limit


def _params(dag: DAG, schedule: Schedule) -> tuple[ParamDefinition, ...]:
    params = tuple(_param(dag, name, param) for name, param in dag.params.items())
    try:
        resolve_params(params, {})
    except InvalidError as error:
        if schedule.timetable is not None or schedule.condition is not None:
            raise AirflowDagInconsistent(
                f"DAG {dag.dag_id!r} has a schedule, so its params need valid defaults. {error}"
            ) from None
    return params


def _param(dag: DAG, name: str, param: Param) -> ParamDefinition:
    def type_name(value: object) -> str:
        kind = type(value).__name__
        findings.report(
            "param-not-json",
            f"Param {name!r} holds a {kind}, which is not JSON. Tasks get it as it is, "
            "but it cannot be shown or checked when a run is started.",
            "Use text, numbers, lists and dicts.",
            place=_place(dag),
            dag_id=dag.dag_id,
        )
        return f"<{kind}>"

    def as_json(value: object) -> Any:
        return json.loads(json.dumps(value, default=type_name, skipkeys=True))

    has_default = param.value is not NOTSET
    default = as_json(param.value) if has_default else None
    return ParamDefinition(
        str(name), default, has_default, as_json(param.schema), text_of(param.description)
    )


def _group(group_id: str, group: TaskGroup) -> GroupDefinition:
    loop = None
    if isinstance(group, LoopTaskGroup) and group.gate is not None:
        loop = Loop(group.max_iterations, group.gate.task_id)
    return GroupDefinition(
        group_id=group_id,
        parent_id=group.parent_group.group_id if group.parent_group else None,
        width=group.expansion.width() if isinstance(group, MappedTaskGroup) else None,
        loop=loop,
        display_name=text_of(group.group_display_name),
        doc=text_of(group.doc_md or group.tooltip),
        colour=group.ui_color,
        text_colour=group.ui_fgcolor,
    )


def _edge_labels(dag: DAG) -> tuple[EdgeLabel, ...]:
    return tuple(
        EdgeLabel(upstream, downstream, str(info["label"]))
        for upstream, followers in sorted(dag.edge_info.items())
        for downstream, info in sorted(followers.items())
        if info.get("label")
    )
