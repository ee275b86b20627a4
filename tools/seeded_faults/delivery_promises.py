"""What is promised of deliveries: one for each listener, settled once, dropped only with cause."""

import json
from datetime import datetime

from headwater.model.assets import AllOf, AnyOf, ByAlias, ByName, ByUri
from headwater.model.partitions import AllowedKeys, FanOut
from tools.seeded_faults.projects import name_of
from tools.seeded_faults.timeline import Violation


def pointers(ledger, event):
    uri = ledger.uris[event.asset_id]
    return {ByUri(uri), ByName(name_of(uri)), *map(ByAlias, json.loads(event.source_aliases))}


def is_met(condition, come):
    if isinstance(condition, AllOf | AnyOf):
        combine = all if isinstance(condition, AllOf) else any
        return combine(is_met(part, come) for part in condition.parts)
    return condition in come


def _names(condition, some):
    if isinstance(condition, AllOf | AnyOf):
        return any(_names(part, some) for part in condition.parts)
    return condition in some


def listeners(ledger, event):
    some = pointers(ledger, event)
    return {d for d in ledger.dags if _names(ledger.latest(d).schedule.condition, some)}


def check_move(ledger, commit, old, new):
    if old is not None and old.state != "pending":
        raise Violation("exactly once", f"delivery {new.id} was {old.state}, and was changed")
    if old is None and commit.by_user and not commit.new_events:
        ledger.replays[new.event_id, new.dag_id] += 1
    if new.state == "consumed":
        if all(run.id != new.dag_run_id for run in commit.new_runs):
            raise Violation("exactly once", f"delivery {new.id} joined a run that was there before")
        ledger.taken_by[new.dag_run_id].append(new)
    elif new.state == "dropped" and not _has_cause(ledger, new):
        raise Violation("nothing lost", f"delivery {new.id} was dropped wrongly: {new.reason}")
    if old is None and new.state == "consumed":
        ledger.carried.add(new.id)
    elif old is None:
        _check_single(ledger, new)


def _check_single(ledger, new):
    """A replay makes another, and so does each further key. A correction's is made consumed."""
    same = [
        each
        for each in ledger.deliveries_of[new.event_id].values()
        if (each.dag_id, each.key) == (new.dag_id, new.key) and each.id not in ledger.carried
    ]
    if len(same) > 1 + ledger.replays[new.event_id, new.dag_id]:
        raise Violation("exactly once", f"event {new.event_id} came twice to {new.dag_id}")


def _has_cause(ledger, delivery):
    """Whether the stored reason is true."""
    event, schedule = ledger.events[delivery.event_id], ledger.latest(delivery.dag_id).schedule
    options, parts, now = schedule.gathering, schedule.partitioning, ledger.time.now
    source = ledger.runs.get(event.source_dag_run_id)
    waited = now.replace(tzinfo=None) - datetime.fromisoformat(delivery.created_at)
    keeps = options.keep_on_pause or schedule.catchup_events
    causes = {
        "was paused": ledger.dags[delivery.dag_id].is_paused and not keeps,
        "version is the same": event.version is not None,
        "quiet": source is not None and source.quiet,
        "cascade": source is not None and ledger.world.users.has_cascaded,
        "no longer listens": delivery.dag_id not in listeners(ledger, event),
        "end_date": schedule.dated and f"{schedule.end_date:%F %T.%f}" < event.timestamp,
        "has no partition key": parts and event.partition_key is None,
        "is for one partition": not parts and event.partition_key is not None,
        "matches on": options.match and match_value(options.match, event) is None,
        "expired": options.expire_after and waited >= options.expire_after,
        "key": parts and isinstance(parts.default, AllowedKeys | FanOut),
    }
    return any(holds for words, holds in causes.items() if words in delivery.reason)


def match_value(match, event):
    return event.data_date if match == "data_date" else json.loads(event.extra).get("day")


def check_commit(ledger, commit):
    for event, owed in commit.new_events:
        served = {each.dag_id for each in ledger.deliveries_of[event.id].values()}
        if owed - served:
            raise Violation("atomic", f"event {event.id} has no delivery to {min(owed - served)}")
    for run in commit.new_runs:
        schedule = ledger.definition_of(run.id).schedule
        by_events = run.run_type in ("asset_triggered", "dataset_triggered")
        if by_events or (schedule.gated and run.run_type == "scheduled"):
            _check_batch(ledger, run, schedule)


def _check_batch(ledger, run, schedule):
    taken, options = ledger.taken_by[run.id], schedule.gathering
    events = [ledger.events[each.event_id] for each in taken]
    come = {pointer for event in events for pointer in pointers(ledger, event)}
    has_enough = taken and (options.count_skips or is_met(schedule.condition, come))
    if not has_enough and options.wait_until is None:
        raise Violation("exactly once", f"run {run.id} began without the events that it needs")
    if options.match and len({match_value(options.match, event) for event in events}) > 1:
        raise Violation("matching", f"run {run.id} took events of several values")
    if schedule.partitioning and len({each.key for each in taken}) > 1:
        raise Violation("matching", f"run {run.id} took events of several partitions")
