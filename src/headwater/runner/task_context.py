"""Building the context of a task or a callback."""

import functools
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import pendulum

from headwater.model.dialects import Dialect
from headwater.model.events import Event
from headwater.model.states import RunState
from headwater.sdk import macros
from headwater.sdk.configuration import conf
from headwater.sdk.connections import ConnectionAccessor
from headwater.sdk.context import Context
from headwater.sdk.dag_run import DagRun
from headwater.sdk.events import (
    InletEventsAccessors,
    TriggeringAssetEventsAccessor,
    TriggeringDatasetEvents,
)
from headwater.sdk.lazy import Lazy, unwrap
from headwater.sdk.loops import loop_context
from headwater.sdk.outlet_events import OutletEventAccessors
from headwater.sdk.pointers import lineage
from headwater.sdk.state_stores import AssetStateStoreAccessors, TaskStateStoreAccessor
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.timetables.base import DataInterval, TimeRestriction
from headwater.sdk.variables import VariableAccessor

_VAR = {"value": VariableAccessor(False), "json": VariableAccessor(True)}
_CONN = ConnectionAccessor()


def as_pendulum(moment: datetime | None) -> Any:
    """Of a UTC datetime. Several times quicker than `pendulum.instance`."""
    if moment is None:
        return None
    return pendulum.DateTime(*moment.timetuple()[:6], moment.microsecond, tzinfo=pendulum.UTC)


def run_context(run: DagRun, events: Sequence[Event]) -> Context:
    """All that does not depend on a task, but for `params`, which may fail to validate."""
    last_success = functools.partial(_last_success, Lazy(lambda: _previous_success(run)))
    context = Context(
        dag=run.dag,
        dag_run=run,
        run_id=run.run_id,
        macros=macros,
        var=_VAR,
        conn=_CONN,
        test_mode=False,
        partition_key=run.partition_key,
        partition_date=as_pendulum(run.partition_date),
        data_dates=run.data_dates,
        missing_assets=run.missing_assets,
        triggering_asset_events=TriggeringAssetEventsAccessor(events),
        triggering_dataset_events=TriggeringDatasetEvents(events),
        prev_start_date_success=last_success("start_date"),
        prev_end_date_success=last_success("end_date"),
    )
    if run.data_date is not None:
        context["data_date"] = run.data_date
    if run.logical_date is not None:
        context.update(_dates(run, run.logical_date, last_success))
        if run.dag.dialect is Dialect.V2:
            context.update(_airflow_2_keys(run, context["logical_date"], last_success))
    return context


def add_task(context: Context, ti: TaskInstance) -> None:
    is_mapped = ti.map_index >= 0
    context.update(
        ti=ti,
        task_instance=ti,
        task_instance_key_str=f"{ti.dag_id}__{ti.task_id}__{context.get('ds_nodash', ti.run_id)}",
        task_reschedule_count=ti.sleeps,
        task_state_store=TaskStateStoreAccessor(ti.id),
        outlet_events=OutletEventAccessors(ti.task.outlets),
        expanded_ti_count=Lazy(lambda: _width(ti)) if is_mapped else None,
    )
    if (loop := loop_context(ti.task, ti)) is not None:
        context["loop"] = loop
    set_task(context, ti.task)


def set_task(context: Context, task: Any) -> None:
    """Called again once a mapped task has become a concrete operator."""
    inlets, outlets = task.inlets, task.outlets
    context["ti"].task = task
    context["outlet_events"].outlets = outlets
    context.update(
        task=task,
        inlets=inlets,
        outlets=outlets,
        inlet_events=InletEventsAccessors(inlets),
        map_index_template=task.map_index_template,
    )
    if lineage(inlets) or lineage(outlets):
        context["asset_state_store"] = AssetStateStoreAccessors(inlets, outlets)


def _width(ti: TaskInstance) -> int:
    return sum(each.iteration == ti.iteration for each in ti.dag_run.instances(ti.task_id))


def _previous_success(run: DagRun) -> DagRun | None:
    return run.get_previous_dagrun(RunState.SUCCESS)


def _last_success(previous: Lazy, attribute: str) -> Lazy:
    return Lazy(lambda: as_pendulum(getattr(unwrap(previous), attribute, None)))


def _dates(run: DagRun, logical: datetime, last_success: Callable[[str], Lazy]) -> dict[str, Any]:
    ts = logical.isoformat()
    compact = ts.replace("-", "").replace(":", "")
    return {
        "logical_date": as_pendulum(logical),
        "data_interval_start": as_pendulum(run.data_interval_start or logical),
        "data_interval_end": as_pendulum(run.data_interval_end or logical),
        "prev_data_interval_start_success": last_success("data_interval_start"),
        "prev_data_interval_end_success": last_success("data_interval_end"),
        "ds": ts[:10],
        "ds_nodash": compact[:8],
        "ts": ts,
        "ts_nodash": compact[:15],
        "ts_nodash_with_tz": compact,
    }


def _airflow_2_keys(
    run: DagRun, logical: pendulum.DateTime, last_success: Callable[[str], Lazy]
) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "conf": conf,
        "execution_date": logical,
        "prev_execution_date_success": last_success("logical_date"),
    }
    for name, days in (("yesterday", -1), ("tomorrow", 1)):
        day = (run.record.order_date + timedelta(days=days)).date().isoformat()
        keys |= {f"{name}_ds": day, f"{name}_ds_nodash": day.replace("-", "")}
    for name, find in (("next", _next_date), ("prev", _previous_date)):
        date = Lazy(functools.partial(find, run, logical))
        keys[f"{name}_execution_date"] = date
        keys[f"{name}_ds"] = _formatted(date, macros.ds_filter)
        keys[f"{name}_ds_nodash"] = _formatted(date, macros.ds_nodash_filter)
    return keys


def _formatted(date: Lazy, write: Callable[[Any], str | None]) -> Lazy:
    return Lazy(lambda: write(unwrap(date)))


def _next_date(run: DagRun, logical: pendulum.DateTime) -> Any:
    if run.external_trigger:
        return logical
    start, end = run.data_interval_start or logical, run.data_interval_end or logical
    following = run.dag.timetable.next_dagrun_info(
        last_automated_data_interval=DataInterval(as_pendulum(start), as_pendulum(end)),
        restriction=TimeRestriction(None, None, catchup=True),
    )
    return following.logical_date if following else None


def _previous_date(run: DagRun, logical: pendulum.DateTime) -> Any:
    if run.external_trigger:
        return logical
    step_back = getattr(run.dag.timetable, "_get_prev", None)
    return step_back(logical) if step_back else None
