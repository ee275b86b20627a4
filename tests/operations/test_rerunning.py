"""Quiet and cascading clears and backfills, replays, and the traces that they leave."""

import operator
import random
import shlex
from functools import reduce

import pytest

from headwater import DAG, Asset, BashOperator, TriggerDagRunOperator, When
from headwater.cli.invocation import Invocation
from headwater.operations.explain import explain_run
from headwater.store.deliveries import triggering_events
from tests.support.history import dag, daily
from tests.support.stocked import day, invoke_json

a, b, c, d = map(Asset, "abcd")
DAY_1 = ("--run", "2024-03-01")


@pytest.fixture
def diamond(history):
    """Three days of `top`, then `left` and `right`, then `bottom`."""
    played = history(
        daily("top", a),
        dag("left", [a], b),
        dag("right", [a], c),
        dag("bottom", When(b & c, match="data_date")),
    )
    played.cue("right", takes="10m")
    played.until(3)
    return played


def test_a_quiet_clear_wakes_nobody_and_a_later_one_is_loud_again(diamond):
    diamond.command("tasks", "clear", "top", *DAY_1, "--quiet")
    diamond.wait()
    assert (diamond.clears("top"), diamond.clears("left")) == ([1, 0, 0], [0, 0, 0])
    newest = diamond.command("events", "list", "a")[0]
    assert {each["reason"] for each in newest["deliveries"]} == {"its run was a quiet one"}
    diamond.command("tasks", "clear", "top", *DAY_1)
    diamond.wait()
    assert diamond.clears("left") == [0, 0, 0, 0]


def test_a_cascade_reruns_each_matching_run_once_and_in_order(diamond):
    """apache/airflow#33272"""
    plan = diamond.command("tasks", "clear", "top", *DAY_1, "--cascade", "--dry-run")
    assert [each["dag_id"] for each in plan["cascade"]] == ["left", "right", "bottom"]
    assert diamond.states("left") == ["success"] * 3
    for times in (1, 2):
        diamond.command("tasks", "clear", "top", *DAY_1, "--cascade")
        diamond.wait()
        for dag_id in ("top", "left", "right", "bottom"):
            assert diamond.clears(dag_id) == [times, 0, 0]
            assert diamond.states(dag_id) == ["success"] * 3
    top, right, bottom = (diamond.runs(dag_id)[0] for dag_id in ("top", "right", "bottom"))
    assert top.end_date <= right.start_date < right.end_date <= bottom.start_date


@pytest.mark.parametrize("seed", range(4))
def test_in_any_graph_a_cascade_repeats_just_what_the_trace_reaches(history, seed):
    chance = random.Random(seed)
    made = [Asset(f"m{number}") for number in range(8)]
    consumers = []
    for number in range(2, 8):
        joined = reduce(
            chance.choice([operator.and_, operator.or_]), chance.sample(made[:number], 2)
        )
        consumers.append(dag(f"d{number}", joined, made[number]))
    played = history(daily("top", made[0]), daily("side", made[1]), *consumers)
    for each in consumers:
        played.cue(each.dag_id, takes=f"{chance.randint(1, 9)}m")
    played.until(2)
    before = [run for each in consumers for run in played.runs(each.dag_id)]
    steps = played.command("trace", "top", "2024-03-01")["downstream"][1:]
    reached = {(step["dag_id"], step["run_id"]) for step in steps if step["kind"] == "run"}
    plan = played.command("tasks", "clear", "top", *DAY_1, "--cascade", "--quiet")["cascade"]
    played.wait("3h")
    after = {(r.dag_id, r.run_id): r for each in consumers for r in played.runs(each.dag_id)}
    assert reached
    assert len(after) == len(before)
    assert {name: run.clear_number for name, run in after.items()} == {
        name: int(name in reached) for name in after
    }
    assert {run.state for run in after.values()} == {"success"}
    for rerun in plan:
        for gate in rerun["after"]:
            awaited = after.get((gate["dag_id"], gate["run_id"])) or played.runs("top")[0]
            assert awaited.end_date <= after[rerun["dag_id"], rerun["run_id"]].start_date


def test_a_cascade_shows_its_plan_and_asks(diamond, monkeypatch):
    monkeypatch.setattr(Invocation, "will_ask", lambda _, yes: not yes)
    fill = ("dags", "backfill", "top", "-s", "2024-03-01", "--reset-dagruns")
    for command in (("tasks", "clear", "top", *DAY_1), fill):
        text = diamond.text(*command, "--cascade", input="n\n", status=1)
        assert "3 downstream runs would run again, in order.\nGo on?" in text
        assert diamond.states("top") == diamond.states("bottom") == ["success"] * 3


def test_a_failure_holds_the_cascade_until_it_is_mended_or_released(diamond):
    diamond.cue("top", "failed")
    diamond.command("tasks", "clear", "top", *DAY_1, "--cascade")
    diamond.wait()
    held = diamond.runs("left")[0]
    found = explain_run(diamond.database, "bottom", diamond.runs("bottom")[0].run_id, diamond.now)
    assert [each.code for each in found.causes[:4]] == [
        "gated",
        "gate_failed",
        "run_failed",
        "task_failed",
    ]
    assert f"headwater dags release left {held.run_id}" in found.causes[1].fix
    diamond.command("dags", "release", "left", held.run_id)
    diamond.wait()
    assert [diamond.states(each)[0] for each in ("left", "right")] == ["success", "queued"]
    assert "no cascade holds it" in diamond.text("dags", "release", "left", held.run_id, status=1)
    diamond.cue("top", "success")
    diamond.command("tasks", "clear", "top", *DAY_1)
    diamond.wait()
    assert (diamond.clears("right"), diamond.states("right")[0]) == ([1, 0, 0], "success")
    assert diamond.clears("left") == [1, 0, 0, 0]
    assert diamond.states("bottom")[0] == "success"


def test_a_cascade_follows_only_the_cleared_tasks_and_stops_what_is_running(history):
    with DAG("two", schedule="@daily", start_date=day(1), auto_register=False) as two:
        BashOperator(task_id="first", bash_command="", outlets=[a])
        BashOperator(task_id="second", bash_command="", outlets=[b])
        BashOperator(task_id="slow", bash_command="")
    played = history(two, dag("of_a", [a]), dag("of_b", [b]))
    played.cue("two.slow", takes="3h")
    played.cue("of_a", takes="2h")
    played.until(1, 1)
    played.command("tasks", "clear", "two", "first", "--cascade")
    played.wait()
    assert (played.states("two"), played.states("of_a")) == (["running"], ["queued"])
    played.until(1, 12)
    assert (played.states("of_a"), played.clears("of_b")) == (["success"], [0])


def test_a_consumer_that_depends_on_the_past_is_repeated_by_date(history):
    played = history(daily("top", a), dag("ledger", [a], task={"depends_on_past": True}))
    played.until(2)
    played.cue("top", takes="10m", on=1)
    played.command("tasks", "clear", "top", "--cascade")
    played.wait()
    first, second = played.runs("ledger")
    assert (second.clear_number, second.state) == (1, "success")
    assert first.end_date <= second.start_date


def test_only_the_last_run_of_a_corrected_value_is_repeated(history):
    played = history(daily("top", a), dag("both", When(a & b, match="data_date")))
    played.until(1)
    for _ in range(2):
        played.post("b", on=1)
        played.wait()
    played.command("tasks", "clear", "top", "--cascade")
    played.wait()
    assert played.clears("both") == [0, 1]


@pytest.mark.parametrize(("flags", "new_runs"), [((), 1), (("--quiet",), 0)])
def test_a_backfill_cascades_by_data_date(history, flags, new_runs):
    played = history(daily("top", a), dag("middle", a | c, b), dag("bottom", [b]))
    played.pause("top")
    played.until(4)
    played.post("c", on=1)
    played.unpause("top")
    played.wait()
    dates = ("-s", "2024-03-01", "-e", "2024-03-02", "--no-wait")
    plan = played.command("dags", "backfill", "top", *dates, "--cascade", *flags)
    played.wait()
    assert plan["woken"] == ["middle"]
    assert played.clears("middle") == played.clears("bottom") == [1, 0] + [0] * new_runs
    assert played.runs("middle")[0].start_date >= played.runs("top")[1].end_date


def test_a_suggested_command_names_the_store_but_not_its_password():
    call = Invocation(None, "my home", "postgresql://me:se:cret@db/x", None)
    assert call.on_this_store("c") == "c --home 'my home' --db 'postgresql://me:***@db/x'"


def test_unpause_promises_no_run_for_kept_events_that_have_expired(history):
    played = history(dag("consumer", When(a, on_pause="keep", expire_after="10m")))
    played.pause("consumer")
    played.post("a")
    played.wait()
    assert played.unpause("consumer").event_runs == 0
    assert played.runs("consumer") == []


def test_a_replay_does_not_leave_a_value_on_an_outdated_event(history):
    played = history(dag("consumer", When(a & b, match="data_date")))
    played.pause("consumer")
    outdated = played.post("a", on=1)
    played.unpause("consumer")
    newest = [played.post("a", on=1), played.post("b", on=1)]
    played.command("events", "replay", "consumer", "--dropped")
    played.wait()
    with played.database.read() as tx:
        taken = triggering_events(tx, played.runs("consumer")[-1].id)
    assert [event.id for event in taken] == [outdated, *newest]


def test_unpause_gives_the_command_that_replays_just_that_pause(history):
    """apache/airflow#49857"""
    played = history(dag("consumer", [a]))
    played.pause("consumer")
    played.post("a")
    assert played.unpause("consumer").dropped.count == 1
    played.pause("consumer")
    sent = [played.post("a"), played.post("a")]
    text = played.text("dags", "unpause", "consumer")
    assert "The pause dropped 2 events" in text
    command = shlex.split(next(line for line in text.splitlines() if "replay" in line))[1:]
    assert [each["id"] for each in invoke_json(*command, "--dry-run")["events"]] == sent
    played.wait()
    assert played.runs("consumer") == []
    assert [each["id"] for each in played.command(*command)["events"]] == sent
    played.wait()
    assert set(played.states("consumer")) == {"success"}
    assert played.command(*command)["events"] == []
    assert len(played.command("events", "replay", "consumer", "--dropped")["events"]) == 1


def test_a_replay_goes_to_one_consumer_and_once(diamond):
    chosen = ("--asset", "b", "--from-date", "2024-03-02", "--to-date", "2024-03-02")
    [event] = diamond.command("events", "replay", "bottom", *chosen)["events"]
    again = diamond.command("events", "replay", "bottom", event["id"])
    assert (again["events"], len(again["left_out"])) == ([], 1)
    diamond.command("events", "replay", "left", "--asset", "a", "--since", "2024-03-03")
    diamond.wait()
    assert [run.data_date.day for run in diamond.runs("bottom")] == [1, 2, 3, 2, 3]
    assert (len(diamond.runs("left")), len(diamond.runs("right"))) == (4, 3)


def test_a_replay_refuses_what_could_never_be_taken(diamond):
    undated = diamond.post("b")
    for arguments, message in [
        (("bottom", undated), "matches on data_date, and the event has none"),
        (("left", undated), "it listens to a, not to b"),
        (("left", "--asset", "b"), "it listens to a, not to b"),
        (("top", undated), "is not scheduled on assets"),
        (("left", 10**30), "No event has the id"),
        (("left",), "Say which events"),
        (("left", 1, "--dropped"), "not by both"),
        (("left", "--asset", "a", "--reason", "quiet"), "Give --dropped too"),
        (("left", "--dropped", "--since", "2024-03-02", "--until", "2024-03-01"), "Swap"),
    ]:
        assert message in diamond.text("events", "replay", *arguments, status=1)
    assert "Left out 1 event" in diamond.text("events", "replay", "bottom", "--dropped")


def outline(steps):
    return [
        (s["depth"], s["kind"], s["uri"] if s["kind"] == "event" else s["dag_id"]) for s in steps
    ]


def test_a_trace_shows_what_became_of_each_delivery(history):
    """apache/airflow#56749"""
    with DAG("parent", schedule=[a], auto_register=False) as parent:
        TriggerDagRunOperator(task_id="start", trigger_dag_id="child")
    played = history(
        parent, dag("child", None, b), dag("end", [b]), dag("half", a & c), dag("off", [a])
    )
    played.pause("off")
    event_id = played.post("a", on=1)
    played.wait()
    down = played.command("trace", "--event", event_id)["downstream"]
    path = [(0, "event", "a"), (1, "run", "parent"), (2, "run", "child"), (3, "event", "b")]
    path.append((4, "run", "end"))
    assert outline(down) == [*path, (1, "delivery", "half"), (1, "delivery", "off")]
    assert (down[2]["link"], down[2]["task_id"], down[2]["parent"]) == ("triggered", "start", 1)
    assert [(each["state"], each["reason"]) for each in down[-2:]] == [
        ("pending", None),
        ("dropped", "the DAG was paused"),
    ]
    up = played.command("trace", "end")["upstream"]
    assert [each[1:] for each in outline(up)] == [each[1:] for each in reversed(path)]
    assert "dropped for off, as the DAG was paused" in played.text("trace", "--event", event_id)
    assert played.command("trace", "end", "--limit", 2)["truncated"]
    assert "No event has the id 99" in played.text("trace", "--event", 99, status=1)
    played.command("tasks", "clear", "parent", "--quiet")
    played.wait()
    assert (len(played.runs("child")), len(played.runs("end"))) == (2, 1)


def test_a_run_that_two_paths_reach_is_followed_once(diamond):
    down = diamond.command("trace", "top", "2024-03-02")["downstream"]
    assert [each["repeated"] for each in down if each["dag_id"] == "bottom"] == [False, True]
