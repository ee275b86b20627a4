from datetime import timedelta

import pytest
from msgspec.structs import replace

from headwater.model.definitions import DagDefinition, FixedWidth
from headwater.model.states import RunType
from headwater.rules.progress import timeout_at
from headwater.rules.shapes import Shape
from tests.support.playing import START, Play, setup, step, teardown

DAY = timedelta(days=1)


def test_a_dag_without_tasks_succeeds():
    assert Play().state == "success"


def test_only_the_last_tasks_decide():
    play = Play(step("a"), step("b", "a", "all_done")).end("a", "failed").end("b")
    assert (play.state, play.reason) == ("success", None)


def test_a_failed_run_goes_on_until_its_other_tasks_finish():
    play = Play(step("a"), step("b")).end("a", "failed")
    assert play.state == "running"
    assert play.end("b", "failed").reason == "tasks 'a' and 'b' failed"


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ("up_for_retry", "try 1 failed, and the next is due at 2024-03-01 00:05:00 UTC"),
        ("up_for_reschedule", "it pokes again at 2024-03-01 00:05:00 UTC"),
    ],
)
def test_a_sleeping_task_wakes_on_time(state, text):
    play = Play(step("a")).end("a", state, wake_at=START + timedelta(minutes=5), resuming=True)
    assert play.wait(seconds=299).why("a").text == text
    woken = play.wait(seconds=1)["a"]
    assert (woken.state, woken.wake_at, woken.resuming) == ("scheduled", None, True)


def test_a_deferred_task_is_left_to_the_scheduler():
    play = Play(step("a")).end("a", "deferred", wake_at=START).wait(hours=1)
    assert (play["a"].state, play.state, play.progress.waiting) == ("deferred", "running", {})


def test_a_run_past_its_timeout_fails_and_skips_what_is_unfinished():
    play = Play(step("a"), step("b", "a"), step("c", "b"), run_timeout=timedelta(hours=1))
    assert timeout_at(play.shape, play.run) == START + timedelta(hours=1)
    assert play.end("a").set("b", "running").wait(minutes=59).state == "running"
    assert play.wait(minutes=1).having("skipped") == "b c"
    assert play.state == "failed"
    assert play.reason == "the run took longer than its dagrun_timeout of 1:00:00"


def test_a_run_whose_tasks_have_finished_does_not_time_out():
    play = Play(step("a"), run_timeout=timedelta(hours=1)).set("a", "success")
    assert play.wait(hours=2).state == "success"


def test_fail_fast_stops_the_other_tasks_but_not_the_teardown():
    play = Play(
        setup("up"),
        step("a", "up"),
        step("b", "up"),
        step("c", "a b"),
        teardown("down", "up c"),
        fail_fast=True,
    )
    play.end("up").set("b", "running").end("a", "failed")
    assert [play[name].state for name in ("b", "c", "down")] == ["failed", "skipped", "scheduled"]
    assert play["b"].reason == "the DAG has fail_fast, and 'a' failed"
    assert play.end("down").state == "failed"


def test_fail_fast_lets_the_failed_tasks_other_instances_finish():
    play = Play(step("a", width=FixedWidth(2)), step("b"), fail_fast=True)
    play.set("b", "running").end("a[0]", "failed")
    assert play.having("scheduled") == "a[1]"


def test_fail_fast_ignores_failures_from_before_a_clear():
    play = Play(step("a"), step("b"), fail_fast=True).end("a", "failed").wait(hours=1)
    play.run = replace(play.run, queued_at=play.now, start_date=play.now)
    assert play.clear("b").having("scheduled") == "b"


@pytest.mark.parametrize(
    ("run", "present"),
    [
        ({"logical_date": START}, {"now"}),
        ({"logical_date": START + DAY}, {"now", "later"}),
        ({"logical_date": None}, {"over", "now", "later"}),
        ({"logical_date": START, "run_type": RunType.BACKFILL}, {"over", "now", "later"}),
    ],
)
def test_a_task_takes_part_only_between_its_own_dates(run, present):
    tasks = step("over", end_date=START - DAY), step("now"), step("later", start_date=START + DAY)
    assert set(Play(*tasks, run=run).states()) == present


def test_a_task_after_one_that_is_not_in_the_run_is_a_deadlock():
    play = Play(step("a", start_date=START + DAY), step("b", "a"), run={"logical_date": START})
    assert play.state == "failed"
    assert "'b': it waits for 'a' (not in this run, by its start_date or end_date)" in play.reason


def test_instances_follow_a_changed_definition():
    play = Play(step("a"), step("gone", "a"), step("b", "a"), step("c", "a", width=FixedWidth(2)))
    tasks = step("a"), step("new"), step("b", "a", width=FixedWidth(2)), step("c", "a")
    play.shape = Shape(DagDefinition("demo", "demo.py", tasks))
    play.end("a")
    assert play.having("removed") == "c[0] c[1] gone"
    assert play.having("scheduled") == "b[0] b[1] c new"
    assert play.end("b[0] b[1] c new").state == "success"
