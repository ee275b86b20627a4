"""Who gets a slot, what an attempt's end makes of its instance, and where a wait stands."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from headwater.model.definitions import DEFAULT_POOL, DagDefinition, Retries, TaskDefinition
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.runs import Dag, DagStatus, Pool, Run, TaskInstance
from headwater.model.states import RunState, RunType, TaskState
from headwater.model.waits import DagWait
from headwater.rules import attempts
from headwater.rules.admission import Slots, dag_obstacle
from headwater.rules.waits import Sighting, judge

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
RUN = Run(1, "d", "one", RunType.MANUAL, RunState.RUNNING, 1, NOW, NOW)
OTHER_RUN = replace(RUN, id=2, run_id="two")
POOLS = {DEFAULT_POOL: Pool(DEFAULT_POOL, -1), "three": Pool("three", 3, include_deferred=True)}
FAILED = TaskReport(Outcome.FAILED, "no luck")


@pytest.mark.parametrize(
    ("dag", "task", "same_run", "other_run"),
    [
        ({}, {}, None, None),
        ({"max_active_tasks": 1}, {}, "max_active_tasks", "max_active_tasks"),
        ({"max_active_tasks": 1, "tasks_limited_per_run": True}, {}, "max_active_tasks", None),
        ({}, {"max_active_per_dag": 1}, "max_active_tis_per_dag", "max_active_tis_per_dag"),
        ({}, {"max_active_per_run": 1}, "max_active_tis_per_dagrun", None),
        ({}, {"pool": "three", "pool_slots": 2}, "pool_full", "pool_full"),
        ({}, {"pool": "missing"}, "no_such_pool", "no_such_pool"),
    ],
)
def test_what_holds_a_second_instance(dag, task, same_run, other_run):
    definition, task = DagDefinition("d", "d.py", **dag), TaskDefinition("t", **task)
    slots = Slots(2, POOLS)
    slots.take(RUN, task)
    reasons = [slots.obstacle(definition, run, task) for run in (RUN, OTHER_RUN)]
    assert [reason and reason.code for reason in reasons] == [same_run, other_run]


def test_a_deferred_task_counts_against_its_pool_and_not_against_parallelism():
    definition, task = DagDefinition("d", "d.py"), TaskDefinition("t", pool="three", pool_slots=3)
    slots, plain = Slots(1, POOLS), TaskDefinition("plain")
    slots.take_deferred(task)
    assert slots.obstacle(definition, RUN, task).code == "pool_full"
    assert slots.obstacle(definition, RUN, plain) is None
    slots.take(RUN, plain)
    assert slots.obstacle(definition, RUN, plain).code == "parallelism"


def test_a_removed_dags_runs_finish_and_a_broken_or_paused_ones_wait():
    dag = Dag("d", "d.py", 1, paused=False)
    assert dag_obstacle(replace(dag, status=DagStatus.REMOVED)) is None
    assert dag_obstacle(replace(dag, status=DagStatus.BROKEN)).code == "file_broken"
    assert dag_obstacle(replace(dag, paused=True)).code == "paused"


def attempt(instance, task, report):
    return attempts.reported(
        attempts.started(attempts.queued(instance, NOW), NOW), task, report, NOW
    )


@pytest.mark.parametrize("tries_before_a_clear", [0, 4])
def test_retries_back_off_up_to_their_limit_and_then_end(tries_before_a_clear):
    task = TaskDefinition("t", retries=Retries(3, MINUTE, 2.0, 3 * MINUTE))
    used = tries_before_a_clear
    instance, delays = TaskInstance(1, 1, "t", try_number=used, max_tries=used + 3), []
    while (instance := attempt(instance, task, FAILED)).state is TaskState.UP_FOR_RETRY:
        delays.append((instance.wake_at - NOW) / MINUTE)
    assert delays == [1, 2, 3]
    assert (instance.state, instance.try_number, instance.reason) == ("failed", used + 4, "no luck")


def test_a_failure_may_forbid_its_retry_or_time_it():
    task, instance = TaskDefinition("t", retries=Retries(1)), TaskInstance(1, 1, "t", max_tries=1)
    assert attempt(instance, task, replace(FAILED, may_retry=False)).state is TaskState.FAILED
    assert attempt(instance, task, replace(FAILED, retry_delay=MINUTE)).wake_at == NOW + MINUTE
    assert attempt(instance, task, replace(FAILED, retry_delay=timedelta.max)).wake_at.year > 3000


def test_endless_backing_off_stops_at_a_day():
    assert attempts.retry_delay(Retries(10**6, MINUTE, 2.0), 10**6) == timedelta(days=1)


def test_neither_a_reschedule_nor_a_failed_fork_uses_a_try_but_each_moves_the_fence():
    task, nap = TaskDefinition("t"), TaskReport(Outcome.RESCHEDULED, wake_at=NOW + MINUTE)
    instance = attempts.never_started(attempts.queued(TaskInstance(1, 1, "t"), NOW))
    instance = attempts.woken(attempt(instance, task, nap))
    instance = attempt(instance, task, TaskReport(Outcome.SUCCESS))
    assert (instance.state, instance.try_number, instance.attempt) == ("success", 1, 3)


@pytest.mark.parametrize(
    ("states", "outcome"),
    [
        (("success", "success"), "allowed"),
        (("success", "removed"), "allowed"),
        (("success", "running"), "waiting"),
        (("running", "skipped"), "skipped"),
        (("skipped", "failed"), "failed"),
        (("removed",), "waiting"),
    ],
)
def test_a_wait_for_a_mapped_task(states, outcome):
    wait = DagWait("d", task_ids=("t",), failed_states=("failed",), skipped_states=("skipped",))
    instances = tuple(TaskInstance(n, 1, "t", n, state=TaskState(s)) for n, s in enumerate(states))
    assert judge(wait, [Sighting("one", RUN, ("t",), instances)]).outcome == outcome


def test_a_wait_for_runs_needs_every_one_to_exist():
    done = Sighting("one", replace(RUN, state=RunState.SUCCESS))
    assert judge(DagWait("d"), [done]).outcome == "allowed"
    assert judge(DagWait("d"), [done, Sighting(NOW)]).outcome == "waiting"
