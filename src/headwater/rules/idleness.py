"""The rules of `run_creation`, put into words."""

from collections.abc import Sequence
from datetime import datetime

from headwater.model.assets import AssetPointer
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.events import Delivery
from headwater.model.reasons import Reason
from headwater.model.runs import Dag
from headwater.rules import run_creation
from headwater.rules.conditions import describe_condition

_KEYS_SHOWN = 3


def missing_inputs(schedule: Schedule, pending: Sequence[Delivery]) -> tuple[AssetPointer, ...]:
    if schedule.condition is None:
        return ()
    groups = list(run_creation.by_key(schedule, pending).values()) or [[]]
    evaluations = (run_creation.evaluate_group(schedule.condition, group) for group in groups)
    return tuple(dict.fromkeys(pointer for each in evaluations for pointer in each.missing))


def why_no_run(
    dag: Dag, definition: DagDefinition, running: int, pending: Sequence[Delivery], now: datetime
) -> Reason:
    """For a DAG that is not at a standstill."""
    schedule = definition.schedule
    batches = run_creation.event_batches(schedule, pending)
    due = run_creation.due_tick(schedule, dag, now)
    if any(run_creation.next_start(schedule, due, batches[0] if batches else None)):
        return run_creation.at_limit(definition, running) or Reason("starting", "a run is due now")
    if dag.clock_error is not None:
        return Reason("timetable_failed", f"its timetable failed: {dag.clock_error}")
    clock = None if dag.next_tick is None else dag.next_tick.run_after.isoformat()
    if schedule.condition is not None and not batches:
        text = _awaited(schedule, pending)
        if clock is not None:
            joint = "for its run of" if schedule.gated else "or for the clock, at"
            text = f"{text}, {joint} {clock}"
        return Reason("waiting_for_assets", text)
    if clock is not None:
        return Reason("waiting_for_clock", f"its next run is at {clock}")
    if schedule.timetable is not None:
        return Reason("clock_finished", "its timetable has no further run")
    return Reason(
        "no_schedule", f"it has no schedule; `headwater dags trigger {dag.dag_id}` runs it"
    )


def _awaited(schedule: Schedule, pending: Sequence[Delivery]) -> str:
    groups = run_creation.by_key(schedule, pending)
    if schedule.partitioning is None or not pending:
        return f"it waits for {_still_needed(schedule, pending)}"
    if not groups:
        return "it waits for its partition mapper to answer"
    shown = list(groups.items())[:_KEYS_SHOWN]
    texts = [
        f"partition {key!r} waits for {_still_needed(schedule, group)}" for key, group in shown
    ]
    if len(groups) > _KEYS_SHOWN:
        texts.append(f"{len(groups) - _KEYS_SHOWN} more partitions wait")
    return "; ".join(texts)


def _still_needed(schedule: Schedule, group: Sequence[Delivery]) -> str:
    assert schedule.condition is not None
    rest = run_creation.evaluate_group(schedule.condition, group).remainder
    text = describe_condition(rest, " and ", " or ") if rest else "nothing"
    for uri in dict.fromkeys(delivery.event.asset.uri for delivery in group):
        if keys := run_creation.missing_keys([d for d in group if d.event.asset.uri == uri]):
            text += f" ({len(keys)} keys of {uri} have not come, the first being {keys[0]!r})"
    return text
