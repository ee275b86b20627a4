"""Which runs a DAG is due, or why it is due none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from headwater.model.assets import AssetPointer, Condition
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.events import Delivery, Event, PendingInput
from headwater.model.reasons import Reason
from headwater.model.runs import Dag, DagStatus
from headwater.model.timetables import Continuous, CustomTimetable, Tick
from headwater.rules.clocks import next_tick
from headwater.rules.conditions import Evaluation, evaluate, inputs_of, pointers_to


class Batch(Record, frozen=True):
    """The deliveries that one run takes."""

    deliveries: tuple[Delivery, ...]
    key: str | None = None

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(delivery.event for delivery in self.deliveries)

    @property
    def newest(self) -> datetime:
        return max(delivery.event.timestamp for delivery in self.deliveries)


def standstill(dag: Dag) -> Reason | None:
    """What stops every new run of the DAG, however many are active."""
    if dag.status is DagStatus.REMOVED:
        return Reason("removed", f"no file defines it any more (it was in {dag.file})")
    if dag.status is DagStatus.BROKEN:
        return Reason("file_broken", f"its file {dag.file} does not load")
    if dag.paused:
        return Reason("paused", f"it is paused; `headwater dags unpause {dag.dag_id}` starts it")
    return None


def run_limit(definition: DagDefinition) -> int:
    continuous = isinstance(definition.schedule.timetable, Continuous)
    return 1 if continuous else definition.max_active_runs


def at_limit(definition: DagDefinition, active_runs: int) -> Reason | None:
    limit = run_limit(definition)
    if active_runs < limit:
        return None
    counted = "1 run is" if active_runs == 1 else f"{active_runs} runs are"
    return Reason("max_active_runs", f"{counted} active, and max_active_runs is {limit}")


def due_tick(schedule: Schedule, dag: Dag, now: datetime) -> Tick | None:
    """The tick to run now. With catch-up off, a later one that is also due takes its place."""
    stored = dag.next_tick
    if stored is None or stored.run_after > now:
        return None
    if isinstance(schedule.timetable, Continuous):
        return next_tick(schedule, dag.last_tick, now)
    if schedule.catchup_clock or isinstance(schedule.timetable, CustomTimetable):
        return stored
    later = next_tick(schedule, stored, now)
    return later if later is not None and later.run_after <= now else stored


def _pointers(event: Event) -> tuple[AssetPointer, ...]:
    return pointers_to(event.asset.uri, event.asset.name, event.aliases)


def evaluate_inputs(condition: Condition, inputs: Iterable[PendingInput]) -> Evaluation:
    return evaluate(condition, {p for i in inputs for p in pointers_to(i.uri, i.name, i.aliases)})


def has_strays(schedule: Schedule, inputs: Iterable[PendingInput]) -> bool:
    """Whether something is pending that the schedule, changed since, no longer names."""
    named = set(inputs_of(schedule.condition))
    return any(named.isdisjoint(pointers_to(i.uri, i.name, i.aliases)) for i in inputs)


def strays(schedule: Schedule, pending: Iterable[Delivery]) -> list[Delivery]:
    named = set(inputs_of(schedule.condition))
    return [delivery for delivery in pending if named.isdisjoint(_pointers(delivery.event))]


def evaluate_group(condition: Condition, deliveries: Iterable[Delivery]) -> Evaluation:
    """An asset that is rolled up has come only once enough of its keys have."""
    by_asset: dict[tuple[AssetPointer, ...], list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        by_asset[_pointers(delivery.event)].append(delivery)
    complete = (pointers for pointers, group in by_asset.items() if not missing_keys(group))
    return evaluate(condition, {pointer for pointers in complete for pointer in pointers})


def missing_keys(deliveries: Sequence[Delivery]) -> list[str]:
    """Of one asset's deliveries for one key: the keys still to come, if too few have."""
    route = deliveries[-1].route
    if route is None or not route.expected:
        return []
    come = {delivery.event.partition_key for delivery in deliveries}
    absent = [key for key in route.expected if key not in come]
    return absent if len(route.expected) - len(absent) < route.needed else []


def by_key(schedule: Schedule, pending: Iterable[Delivery]) -> dict[str | None, list[Delivery]]:
    """The groups that the condition is judged on. A delivery still to be routed is in none."""
    groups: dict[str | None, list[Delivery]] = defaultdict(list)
    for delivery in pending:
        if schedule.partitioning is None:
            groups[None].append(delivery)
        elif delivery.route is not None:
            groups[delivery.route.key].append(delivery)
    return groups


def event_batches(schedule: Schedule, pending: Iterable[Delivery]) -> list[Batch]:
    """One batch for each run that these deliveries are enough for, oldest first."""
    if schedule.condition is None:
        return []
    batches: list[Batch] = []
    for key, group in by_key(schedule, pending).items():
        if not evaluate_group(schedule.condition, group).met:
            continue
        if schedule.batch or schedule.gated:
            batches.append(Batch(tuple(group), key))
        else:
            batches.extend(Batch((delivery,), key) for delivery in group)
    return sorted(batches, key=lambda batch: batch.deliveries[0].id)


def next_start(
    schedule: Schedule, tick: Tick | None, batch: Batch | None
) -> tuple[Tick | None, Batch | None]:
    """What the next run is made of. Of a tick and a batch, the one that has waited longer."""
    if schedule.gated:
        return (tick, batch) if tick and batch else (None, None)
    if tick and batch and batch.deliveries[0].event.timestamp < tick.run_after:
        return None, batch
    return (tick, None) if tick else (None, batch)
