"""The rules of `run_creation` and `gathering`, put into words."""

from collections.abc import Sequence
from datetime import datetime

from headwater.model.assets import AssetPointer
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.reasons import Reason
from headwater.model.runs import Dag
from headwater.rules import gathering, run_creation
from headwater.rules.conditions import describe_condition, inputs_of
from headwater.rules.gathering import Group, Stock

_KEYS_SHOWN = 3


def missing_inputs(schedule: Schedule, stock: Stock, now: datetime) -> tuple[AssetPointer, ...]:
    groups = gathering.groups_of(schedule, stock, now)
    if not groups:
        return inputs_of(schedule.condition)
    return tuple(dict.fromkeys(pointer for group in groups for pointer in group.evaluation.missing))


def why_no_run(
    dag: Dag, definition: DagDefinition, running: int, stock: Stock, now: datetime
) -> Reason:
    """For a DAG that is not at a standstill."""
    schedule = definition.schedule
    groups = gathering.groups_of(schedule, stock, now)
    batch = next(gathering.batches_of(schedule, groups, now), None)
    tick = run_creation.due_tick(schedule, dag, now)
    if any(run_creation.next_start(schedule, tick, batch, dag.last_tick)):
        return run_creation.at_limit(definition, running) or Reason("starting", "a run is due now")
    if dag.clock_error is not None:
        return Reason("timetable_failed", f"its timetable failed: {dag.clock_error}")
    clock = None if dag.next_tick is None else dag.next_tick.run_after.isoformat()
    if schedule.condition is not None and batch is None:
        text = _awaited(schedule, stock, groups)
        if clock is not None:
            joint = "for its run of" if schedule.gated else "or for the clock, at"
            text = f"{text}, {joint} {clock}"
        return Reason("waiting_for_assets", text)
    if clock is not None:
        return Reason("waiting_for_clock", f"its next run is at {clock}")
    if schedule.timetable is not None:
        return Reason("clock_finished", "its timetable has no further run")
    fix = f"`headwater dags trigger {dag.dag_id}` runs it"
    return Reason("no_schedule", f"it has no schedule; {fix}")


def _awaited(schedule: Schedule, stock: Stock, groups: Sequence[Group]) -> str:
    assert schedule.condition is not None
    if not groups and stock.pending:
        return "it waits for its partition mapper to answer"
    if not groups:
        return f"it waits for {describe_condition(schedule.condition, ' and ', ' or ')}"
    kind = schedule.gathering.match or "partition"
    texts = [
        f"{'it' if group.key is None else f'for {kind} {group.key}, it'} waits for {_needed(group)}"
        for group in groups[-_KEYS_SHOWN:]
    ]
    if len(groups) > _KEYS_SHOWN:
        texts.append(f"{len(groups) - _KEYS_SHOWN} older ones wait too")
    return "; ".join(texts)


def _needed(group: Group) -> str:
    if group.behind is not None:
        return "its earlier run to end"
    until = f" until {group.goes_at.isoformat('T', 'seconds')}" if group.goes_at else ""
    rest = group.evaluation.remainder
    if rest is None:
        return f"more events{until}"
    text = describe_condition(rest, " and ", " or ")
    for uri in dict.fromkeys(delivery.event.asset.uri for delivery in group.deliveries):
        if keys := gathering.missing_keys(
            [d for d in group.deliveries if d.event.asset.uri == uri]
        ):
            text += f" ({len(keys)} keys of {uri} have not come, the first being {keys[0]!r})"
    return text + until
