"""What tasks, callbacks, triggers, timetables and mappers do, in place of running them."""

import json
from datetime import date, timedelta

from headwater.model import jobs
from headwater.model.assets import ByAlias, ByUri, TriggerCall
from headwater.model.definitions import DEFAULT_POOL
from headwater.model.events import NewEvent
from headwater.model.jobs import JobReport, Outcome, TaskReport
from headwater.model.partitions import Route
from headwater.model.queries import TriggerRun
from headwater.model.timetables import Interval, Tick
from headwater.model.waits import DagWait, Deferral, TimeWait, TriggerWait
from tools.seeded_faults.projects import CUSTOM_TICKS, KEYS

HANGS = "task hangs past its time-out"
TRIGGERS_DIE = "trigger process dies"
FIRES_TWICE = "trigger fires twice"
ALERT_FAILS = "alert is not delivered"

_OUTCOMES = (
    Outcome.SUCCESS,
    Outcome.FAILED,
    Outcome.SKIPPED,
    Outcome.DEFERRED,
    Outcome.RESCHEDULED,
)
_WEIGHTS = (72, 12, 5, 8, 3)


def begin(world, process, message):
    match message:
        case jobs.StartTrigger():
            process.triggers[message.key] = message
            earlier = message.instance and process.fired.get(message.instance.id)
            if earlier and world.time.strikes(FIRES_TWICE, process):
                process.ask(earlier, lambda _: None)
            process.later(world.time.rng.uniform(0, 4), _fire, world, process, message)
        case jobs.CancelTrigger():
            process.triggers.pop(message.key, None)
        case jobs.RunTask():
            process.job = message
            world.ledger.task_began(process, message)
            _run_task(world, process, message)
        case _:
            process.job = message
            world.ledger.job_began(process, message)
            process.later(0.1, process.report, answer_to(world, message))


def details(world):
    """Those of one event. Its label is unique, so the ledger can follow it."""
    rng = world.time.rng
    extra = {"label": next(world.labels), "rows": int(rng.random() < 0.85)}
    if rng.random() < 0.9:
        extra["day"] = rng.randrange(2)
    return {
        "extra": extra,
        "data_date": date(2030, 1, 1 + extra["day"]) if "day" in extra else None,
        "version": rng.choice("ab") if rng.random() < 0.2 else None,
    }


def partition_key(world):
    keyed = world.project.has_partitions and world.time.chance(0.6)
    return world.time.rng.choice(KEYS) if keyed else None


def _run_task(world, process, job):
    time = world.time
    task = world.ledger.task_of(world.ledger.instances[job.instance.id])
    if task.execution_timeout and time.strikes(HANGS, process):
        return
    later = [dag_id for dag_id in world.project.dags if dag_id > job.run.dag_id]
    if later and time.chance(0.03):
        request = TriggerRun(time.rng.choice(later), f"by_task_{next(world.labels)}")
        process.ask(request, lambda _: None)
    seconds = time.rng.choice((0.01, 0.3, 1, 2.5)) * time.rng.uniform(0.5, 1)
    if not task.execution_timeout and time.chance(0.3 if world.broker else 0.1):
        seconds = 9
    process.later(seconds, lambda: process.report(_report(world, job, task)))


def _report(world, job, task):
    time = world.time
    [outcome] = time.rng.choices(_OUTCOMES, _WEIGHTS)
    soon = time.now + timedelta(seconds=time.rng.uniform(0, 3))
    if job.deferral and job.deferral.payload and time.chance(0.5):
        return TaskReport(Outcome.DEFERRED, deferral=Deferral(job.deferral.wait))
    if outcome is Outcome.RESCHEDULED:
        return TaskReport(outcome, wake_at=soon, deferral=Deferral())
    if outcome is Outcome.DEFERRED:
        deferral = Deferral(_wait(world, job, task, soon))
        return TaskReport(outcome, wake_at=soon if time.chance(0.2) else None, deferral=deferral)
    tasks = world.ledger.definition_of(job.run.id).tasks
    below = tuple(each.task_id for each in tasks if task.task_id in each.upstream)
    return TaskReport(
        outcome,
        xcoms={"return_value": str(next(world.labels))},
        events=tuple(_event(world, job, outlet) for outlet in task.outlets),
        result_length=time.rng.randrange(4),
        skips=below[:1] if time.chance(0.08) else (),
        may_retry=time.chance(0.9),
    )


def _event(world, job, outlet):
    key = job.run.partition_key or partition_key(world)
    if isinstance(outlet, ByAlias):
        asset = ByUri(outlet.value.removeprefix("via_"))
        return NewEvent(asset, aliases=(outlet.value,), partition_key=key, **details(world))
    return NewEvent(outlet, partition_key=key, **details(world))


def _wait(world, job, task, soon):
    """Only for an earlier DAG, and holding no scarce slot, so that no wait is a deadlock."""
    roll = world.time.rng.random()
    earlier = [run for run in world.ledger.runs.values() if run.dag_id < job.run.dag_id]
    if roll < 0.4 and earlier and task.pool == DEFAULT_POOL:
        run = earlier[-1]
        return DagWait(run.dag_id, run_ids=(run.run_id,), failed_states=("failed",))
    return TimeWait(soon) if roll < 0.6 else TriggerWait(TriggerCall("own.Trigger", "{}"))


def _fire(world, process, start):
    if process.triggers.get(start.key) is not start:
        return
    if world.time.strikes(TRIGGERS_DIE, process):
        process.exit("was killed by SIGSEGV")
        return
    if start.asset is None:
        payload = {"attempt": start.instance.attempt}
    elif world.time.rates:
        payload = {"Idempotency-Key": next(world.labels)}
        process.later(world.time.rng.uniform(2, 12), _fire, world, process, start)
    else:
        return
    fired = jobs.TriggerFired(start.key, json.dumps(payload))
    process.ask(fired, lambda _: None)
    if start.instance is not None:
        process.fired[start.instance.id] = fired
    if world.time.strikes(FIRES_TWICE, process):
        process.later(world.time.rng.uniform(0, 4), process.ask, fired, lambda _: None)


def answer_to(world, job):
    match job:
        case jobs.AskTicks(last=last):
            ahead = [at for at in CUSTOM_TICKS if last is None or at > last.run_after]
            return JobReport(ticks=tuple(Tick(at, at, Interval(at, at)) for at in ahead[:1]))
        case jobs.AskInterval(run_after=moment):
            return JobReport(interval=Interval(moment, moment))
        case jobs.AskRoutes(events=events):
            routes = ((Route(event.partition_key.upper()),) for event in events)
            return JobReport(routings=tuple(map(jobs.Routing, routes)))
        case jobs.SendAlert() if world.time.strikes(ALERT_FAILS):
            return JobReport(error="It was refused.")
    return JobReport()
