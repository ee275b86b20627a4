"""When the faults have stopped: everything finishes, and nothing that should run is waiting."""

from collections import defaultdict
from datetime import datetime, timedelta

from headwater.model import timetables as t
from tools.seeded_faults.delivery_promises import is_met, match_value, pointers
from tools.seeded_faults.projects import CUSTOM_TICKS, KEYS

_OWED = {
    "callbacks are owed": "SELECT count(*) FROM callback",
    "alerts are unsent": "SELECT count(*) FROM alert WHERE state = 'pending'",
    "a custom timetable is to be asked again": "SELECT count(clock_error) FROM dag",
    "nudges are unread": "SELECT count(*) FROM nudge",
}


def unfinished(world):
    """What is still to be done, in words, or None."""
    ledger = world.ledger
    for run in ledger.runs.values():
        if run.state in ("queued", "running"):
            return f"run {run.id} is {run.state}"
    for process in world.processes.values():
        if process.job is not None:
            return f"{process} is still there"
    for dag_id, definition in world.project.dags.items():
        if not ledger.is_loaded(definition):
            return f"{dag_id} is not loaded as its file defines it"
        if left := _events_left(ledger, definition) or _ticks_left(world, definition):
            return left
    return next((what for what, query in _OWED.items() if world.journal.rows(query)[0][0]), None)


def _events_left(ledger, dag):
    schedule, groups = dag.schedule, defaultdict(list)
    keyed = schedule.partitioning or schedule.gathering.match
    for each in ledger.deliveries.values():
        if each.dag_id == dag.dag_id and each.state == "pending":
            if schedule.gathering.expire_after or schedule.condition is None:
                return f"delivery {each.id} has not been dropped"
            groups[_key(ledger, schedule, each) if keyed else None].append(each)
    for some in () if schedule.gated else groups.values():
        if is_met(schedule.condition, _come(ledger, schedule, some)):
            return f"deliveries {[each.id for each in some]} meet the condition of {dag.dag_id}"
    return None


def _key(ledger, schedule, delivery):
    match = schedule.gathering.match
    return match_value(match, ledger.events[delivery.event_id]) if match else delivery.key


def _come(ledger, schedule, deliveries):
    """An asset that is rolled up has come when all its keys have."""
    keys = defaultdict(set)
    for each in deliveries:
        event = ledger.events[each.event_id]
        keys[frozenset(pointers(ledger, event))].add(event.partition_key)
    rolled_up = any(each.key == "all" for each in deliveries)
    return {p for some, come in keys.items() if not rolled_up or come >= set(KEYS) for p in some}


def _ticks_left(world, dag):
    """With catch-up every date has its run, and without it the last has."""
    schedule = dag.schedule
    editions = (each for each in world.project.editions.values() if each.dag_id == dag.dag_id)
    interval = (
        schedule.timetable.delta.exact
        if isinstance(schedule.timetable, t.DeltaInterval)
        else timedelta()
    )
    if world.time.now <= schedule.end_date + interval:
        return f"the clock of {dag.dag_id} has not ended"
    if schedule.gated or any(each.schedule != schedule for each in editions):
        return None
    runs = (run for run in world.ledger.runs.values() if run.dag_id == dag.dag_id)
    have = {datetime.fromisoformat(f"{run.order_date}Z") for run in runs}
    missing = [date for date in _dates(schedule) if date not in have]
    return f"{dag.dag_id} has no run for {missing[0]:%H:%M:%S}" if missing else None


def _dates(schedule):
    start, end = schedule.start_date, schedule.end_date
    match schedule.timetable:
        case t.CustomTimetable():
            return CUSTOM_TICKS
        case _ if not schedule.catchup_clock:
            return ()
        case t.DeltaInterval(delta) | t.DeltaTrigger(delta):
            return [start + n * delta.exact for n in range((end - start) // delta.exact + 1)]
        case t.CronTrigger():
            return [end.replace(second=0)]
        case t.ListedDates(dates):
            return [date for date in dates if date >= start]
        case t.Once():
            return [start]
    return ()


def held_by_a_failure(world):
    """The runs that rightly wait for a person: an earlier run failed them, or a cascade did."""
    ledger = world.ledger
    gated = (
        "SELECT dag_run_id FROM run_gate JOIN dag_run ON id = after_run_id WHERE state = 'failed'"
    )
    held = {row[0] for row in world.journal.rows(gated) if ledger.runs[row[0]].state == "queued"}
    for instance in ledger.instances.values():
        run = ledger.runs[instance.dag_run_id]
        waits = instance.state is None and run.state == "running"
        others = ledger.runs.values() if waits and ledger.task_of(instance).depends_on_past else ()
        if any(_failed_before(ledger, run, other, instance) for other in others):
            held.add(run.id)
    return sorted(held)


def _failed_before(ledger, run, other, instance):
    if other.dag_id != run.dag_id or (other.order_date, other.id) >= (run.order_date, run.id):
        return False
    theirs = ledger.instances_of[other.id].values()
    states = {each.state for each in theirs if each.task_id == instance.task_id}
    ended = other.state in ("success", "failed")
    return bool(states & {"failed", "upstream_failed", "removed"}) or (ended and not states)
