"""Triggers, unpauses, clears, marks and backfills, as they reach the store."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from headwater.model.definitions import (
    DagDefinition,
    ParamDefinition,
    Schedule,
    TaskDefinition,
    TaskLink,
)
from headwater.model.timetables import CronInterval
from headwater.store import dags, tasks
from headwater.store.nudges import take_nudges
from tests.support.stocked import day, invoke, invoke_json, refusal

DAILY = Schedule(CronInterval("0 0 * * *"), start_date=day(1), catchup_clock=True, dated=True)
LINE = (
    TaskDefinition("a"),
    TaskDefinition("b", upstream=("a",)),
    TaskDefinition("c", upstream=("b",)),
)
SHOP = DagDefinition("shop", "shop.py", LINE, schedule=DAILY)


def run_states(dag_id="shop"):
    return [row["state"] for row in reversed(invoke_json("dags", "list-runs", dag_id))]


def test_a_manual_run_is_dated_by_its_dialect(stocked):
    stocked.add(SHOP)
    stocked.add(DagDefinition("new", "new.py", LINE))
    old = invoke_json("dags", "trigger", "shop", "-e", "2024-03-05 10:00")
    assert old["run_id"] == "manual__2024-03-05T10:00:00+00:00"
    assert old["data_interval_start"] == "2024-03-04T00:00:00+00:00"
    new = invoke_json("dags", "trigger", "new", "-c", '{"n": 1}')
    assert (new["logical_date"], new["data_interval_end"], new["conf"]) == (None, None, {"n": 1})
    with stocked.database.write() as tx:
        assert [nudge.dag_id for nudge in take_nudges(tx)] == ["shop", "new"]


def test_a_typed_date_is_in_the_projects_time_zone(stocked, monkeypatch):
    stocked.add(SHOP)
    monkeypatch.setenv("AIRFLOW__CORE__DEFAULT_TIMEZONE", "Asia/Tokyo")
    run = invoke_json("dags", "trigger", "shop", "-l", "5 March 2024")
    assert run["logical_date"] == "2024-03-04T15:00:00+00:00"
    assert invoke("dags", "state", "shop", "2024-03-05").stdout == "queued\n"


def test_a_bad_trigger_makes_no_run(stocked):
    stocked.add(replace(SHOP, params=(ParamDefinition("n", 1, schema={"type": "integer"}),)))
    stocked.finish("shop", day(1))
    assert "Did you mean 'shop'?" in refusal("dags", "trigger", "shpo")
    assert "already has run" in refusal("dags", "trigger", "shop", "-l", "2024-03-01")
    assert "belong to the scheduler" in refusal("dags", "trigger", "shop", "-r", "scheduled__1")
    assert "integer" in refusal("dags", "trigger", "shop", "-c", '{"n": "x"}')
    assert "JSON object" in refusal("dags", "trigger", "shop", "-c", "[1]", status=2)
    assert "JSON does not have" in refusal("dags", "trigger", "shop", "-c", '{"n": NaN}', status=2)
    assert run_states() == ["success"]


def test_triggering_a_paused_dag_says_what_the_run_waits_for(stocked):
    stocked.add(SHOP, paused=True)
    assert "headwater dags unpause shop" in invoke("dags", "trigger", "shop").stderr


def test_a_run_dated_before_every_task_says_that_it_is_empty(stocked):
    stocked.add(replace(SHOP, tasks=(TaskDefinition("a", start_date=day(5)),)))
    assert "has no tasks" in invoke("dags", "trigger", "shop", "-l", "2024-03-01").stderr
    assert "has no tasks" not in invoke("dags", "trigger", "shop", "-l", "2024-03-05").stderr


def test_unpausing_says_how_many_runs_start_and_can_skip_the_early_ones(stocked):
    stocked.add(replace(SHOP, schedule=replace(DAILY, end_date=day(10))), paused=True)
    assert "10 runs would start" in invoke("dags", "unpause", "shop", "--dry-run").stdout
    assert invoke_json("dags", "list")[0]["is_paused"]
    assert "3 runs will start" in invoke("dags", "unpause", "--all", "--from", "2024-03-08").stdout
    with stocked.database.read() as tx:
        dag = dags.get_dag(tx, "shop")
    assert (dag.paused, dag.next_tick.logical_date) == (False, day(8))
    assert invoke("dags", "next-execution", "shop").stdout == "2024-03-08T00:00:00+00:00\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["b"], "b"), (["b", "-u"], "ab"), (["-t", "^b$", "-d"], "bc"), (["-f"], "c"), ([], "abc")],
)
def test_a_clear_takes_the_tasks_and_dates_asked_for(stocked, flags, expected):
    stocked.add(SHOP)
    for number in (1, 2, 3):
        stocked.finish("shop", day(number), c="failed")
    command = ("tasks", "clear", "shop", "-s", "2024-03-02", "-e", "2024-03-02", *flags)
    preview = invoke_json(*command, "--dry-run")
    assert "".join(row["task_id"] for row in preview["task_instances"]) == expected
    assert run_states() == ["failed"] * 3
    invoke(*command)
    assert (
        "".join(t for t, state in stocked.states("shop", day(2)).items() if not state) == expected
    )
    assert run_states() == ["failed", "queued", "failed"]


def test_a_clear_of_a_mistyped_task_names_the_nearest(stocked):
    stocked.add(DagDefinition("shop", "shop.py", (TaskDefinition("load"),), schedule=DAILY))
    stocked.finish("shop", day(1))
    assert "Did you mean 'load'?" in refusal("tasks", "clear", "shop", "laod")


def marking(dag_id, child, depth=10):
    marker = TaskDefinition("c", upstream=("b",), marks=TaskLink(child, "b", depth))
    return DagDefinition(dag_id, "x.py", (*LINE[:2], marker), schedule=DAILY)


def test_a_marker_clears_the_child_for_every_date_in_the_range(stocked):
    stocked.add(marking("parent", "shop"))
    stocked.add(SHOP)
    for number in (1, 2, 3, 4):
        stocked.finish("parent", day(number))
        stocked.finish("shop", day(number))
    invoke("tasks", "clear", "parent", "-e", "2024-03-03", "--no-recursive")
    assert run_states() == ["success"] * 4
    invoke("tasks", "clear", "parent", "-e", "2024-03-03")
    assert run_states() == ["queued", "queued", "queued", "success"]
    assert stocked.states("shop", day(2)) == {"a": "success", "b": None, "c": None}


def test_a_marker_means_the_date_that_it_rendered(stocked):
    stocked.add(marking("parent", "shop"))
    stocked.add(SHOP)
    parent = stocked.finish("parent", day(1))
    stocked.finish("shop", day(1))
    stocked.finish("shop", day(2))
    with stocked.database.write() as tx:
        [marker] = tasks.list_instances(tx, parent.id, ["c"])
        tasks.keep_rendered(tx, marker.id, {"logical_date": day(2).isoformat()}, None)
    invoke("tasks", "clear", "parent")
    assert run_states() == ["success", "queued"]


def test_markers_in_a_ring_end_and_a_chain_past_its_depth_clears_nothing(stocked):
    for definition in (marking("x", "y", depth=1), marking("y", "x")):
        stocked.add(definition)
        stocked.finish(definition.dag_id, day(1))
    assert "recursion_depth" in refusal("tasks", "clear", "x")
    assert run_states("x") == run_states("y") == ["success"]
    assert len(invoke_json("tasks", "clear", "y")["task_instances"]) == 5


def test_marking_a_task_successful_frees_those_that_it_held_up(stocked):
    stocked.add(SHOP)
    stocked.finish("shop", day(1), b="failed", c="upstream_failed")
    assert "Say which runs" in refusal("tasks", "mark", "success", "shop", "b", status=2)
    invoke("tasks", "mark", "success", "shop", "b", "--run-id", "2024-03-01")
    assert stocked.states("shop", day(1)) == {"a": "success", "b": "success", "c": None}
    assert run_states() == ["queued"]


@pytest.mark.parametrize(("state", "of_tasks"), [("success", "success"), ("failed", "skipped")])
def test_marking_a_run_ends_its_tasks(stocked, state, of_tasks):
    stocked.add(SHOP)
    invoke("dags", "trigger", "shop", "-l", "2024-03-01", "-r", "mine")
    invoke("dags", "mark", state, "shop", "--run-id", "mine")
    assert run_states() == [state]
    assert set(stocked.states("shop", day(1)).values()) == {of_tasks}


@pytest.mark.parametrize(
    ("reprocess", "expected"),
    [
        ("none", ["success", "failed", "queued"]),
        ("failed", ["success", "queued", "queued"]),
        ("completed", ["queued", "queued", "queued"]),
    ],
)
def test_a_backfill_fills_gaps_and_reruns_what_it_is_asked_to(stocked, reprocess, expected):
    stocked.add(SHOP)
    stocked.finish("shop", day(1))
    stocked.finish("shop", day(2), a="failed")
    command = ["backfill", "create", "--dag-id", "shop", "--reprocess-behavior", reprocess]
    command += ["--from-date", "2024-03-01", "--to-date", "2024-03-03", "--max-active-runs", "2"]
    assert invoke_json(*command, "--dry-run")["id"] is None
    assert run_states() == ["success", "failed"]
    runs = invoke_json(*command)["runs"]
    assert runs[2]["run_id"] == "backfill__2024-03-03T00:00:00+00:00"
    assert run_states() == expected
    [backfill] = invoke_json("backfill", "list")
    assert (backfill["max_active_runs"], backfill["queued"]) == (2, expected.count("queued"))


def test_a_backfill_that_cannot_work_is_refused(stocked):
    stocked.add(replace(SHOP, tasks=(TaskDefinition("a", depends_on_past=True),)))
    stocked.add(DagDefinition("manual", "m.py", LINE))
    next_year = str(datetime.now(UTC).year + 1)
    command = ("dags", "backfill", "shop")
    assert "cannot run backwards" in refusal(*command, "-s", "2024-03-01", "-B")
    assert "ends before it begins" in refusal(*command, "-s", "2024-03-02", "-e", "2024-03-01")
    assert "no past run" in refusal(*command, "-s", f"{next_year}-01-01")
    assert "could be" in refusal(*command, "-s", "01/03/2024")
    assert "no repeating clock" in refusal("dags", "backfill", "manual", "-s", "2024-03-01")
