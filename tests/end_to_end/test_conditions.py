"""Which events start which runs.

Checked against Airflow 2.11.2 and 3.4.0, but for the last two tests. 3.4.0 agrees throughout.
At the limit 2.11.2 takes one event of each asset and leaves the rest behind, and it failed a run
where a tick and an event both waited on the past.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

YEARS = range(2024, datetime.now(UTC).year + 1)


def test_each_update_runs_every_consumer(stage, generation):
    consumers = [f"{name}_{generation}" for name in ("many", "many_second", "many_third")]
    for count, label in enumerate(["a1", "a2"], start=1):
        stage.post(consumers[0], label)
        for consumer in consumers:
            stage.wait_for_runs(consumer, *["success"] * count)
    assert [stage.batches(consumer) for consumer in consumers] == [["a1", "a2"]] * 3


@pytest.mark.parametrize(
    ("name", "events", "batches"),
    [
        pytest.param("listed", "a1 a2 b3 b4 a5", ["a1 a2 b3", "b4 a5"], id="[a, b]"),
        pytest.param("both", "a1 a2 b3 b4 a5", ["a1 a2 b3", "b4 a5"], id="a & b"),
        pytest.param("either", "a1 b2", ["a1", "b2"], id="a | b"),
        pytest.param("one_or_two", "a1 b2 c3", ["a1", "b2 c3"], id="a | (b & c)"),
        pytest.param("either_and", "a1 b2 c3 c4 b5", ["a1 b2 c3", "c4 b5"], id="(a | b) & c"),
    ],
)
def test_an_idle_consumer_runs_as_soon_as_its_condition_is_met(
    stage, generation, name, events, batches
):
    assert stage.play(f"{name}_{generation}", events) == batches


@pytest.mark.parametrize(
    ("name", "first", "meanwhile", "in_2", "in_3"),
    [
        ("busy_one", "a1", "a2 a3 a4", ["a2 a3 a4"], ["a2", "a3", "a4"]),
        ("busy_or", "a1", "a2 b3 a4", ["a2 b3 a4"], ["a2", "b3", "a4"]),
        ("busy_or_time", "a1", "a2 b3 a4", ["a2 b3 a4"], ["a2", "b3", "a4"]),
        ("busy_and", "a1 b2", "a3 b4 a5 b6", ["a3 b4 a5 b6"], ["a3 b4 a5 b6"]),
    ],
    ids=["[a]", "a | b", "or-time", "a & b"],
)
def test_events_at_the_limit_are_batched_by_dialect_and_none_is_left_behind(
    stage, generation, name, first, meanwhile, in_2, in_3
):
    """apache/airflow#56050"""
    dag_id = f"{name}_{generation}"
    expected = [first, *(in_2 if generation == "2" else in_3)]
    stage.hold(dag_id)
    stage.post(dag_id, first)
    stage.wait_for_notes(dag_id, 1)
    stage.post(dag_id, meanwhile)
    stage.sync()
    assert stage.run_states(dag_id) == ["running"]
    stage.release(dag_id)
    stage.wait_for_runs(dag_id, *["success"] * len(expected))
    assert stage.batches(dag_id) == expected


def test_an_event_during_a_run_starts_another_while_there_is_room(stage, generation):
    dag_id = f"overlapping_{generation}"
    stage.hold(dag_id)
    for count, label in enumerate(["a1", "a2"], start=1):
        stage.post(dag_id, label)
        stage.wait_for_notes(dag_id, count)
    assert stage.run_states(dag_id) == ["running", "running"]
    stage.release(dag_id)
    stage.wait_for_runs(dag_id, "success", "success")
    assert stage.batches(dag_id) == ["a1", "a2"]


def test_a_manual_run_takes_nothing_from_a_condition_that_is_half_met(stage, generation):
    dag_id = f"half_{generation}"
    stage.post(dag_id, "a1")
    stage.trigger(dag_id)
    stage.wait_for_runs(dag_id, "success")
    assert stage.play(dag_id, "b2") == ["", "a1 b2"]


def test_asset_or_time_runs_at_every_tick_and_a_tick_takes_no_event(stage, generation):
    dag_id = f"or_time_{generation}"
    stage.hold(dag_id)
    stage.unpause(dag_id)
    stage.wait_for_notes(dag_id, 1)
    stage.post(dag_id, "a1")
    stage.release(dag_id)
    stage.wait_for_runs(dag_id, *["success"] * len(YEARS))
    assert stage.play(dag_id, "b2") == [""] * len(YEARS) + ["a1 b2"]
    ticks = [note["run_id"] for note in stage.notes(dag_id)[:-1]]
    assert ticks == [f"scheduled__{year}-01-01T00:00:00+00:00" for year in YEARS]


def test_a_tick_and_an_event_that_both_wait_on_the_past_both_finish(stage, generation):
    dag_id = f"or_time_dependent_{generation}"
    stage.hold(dag_id)
    stage.unpause(dag_id)
    stage.wait_for_notes(dag_id, 1)
    stage.post(dag_id, "a1")
    stage.release(dag_id)
    stage.wait_for_runs(dag_id, *["success"] * (len(YEARS) + 1))
    assert sorted(stage.batches(dag_id)) == [""] * len(YEARS) + ["a1"]


def test_inputs_that_commit_at_the_same_moment_make_one_run_per_pair(stage, generation):
    """apache/airflow#56541"""
    dag_id, pairs = f"pairs_{generation}", [[f"a{n}", f"b{n}"] for n in range(10)]
    with ThreadPoolExecutor(2) as posters:
        for count, pair in enumerate(pairs, start=1):
            list(posters.map(lambda label: stage.post(dag_id, label), pair))
            stage.wait_for_notes(dag_id, count)
    stage.settle(dag_id)
    assert [sorted(batch.split()) for batch in stage.batches(dag_id)] == pairs


def test_an_update_made_just_as_a_run_is_created_is_never_swallowed(stage, generation):
    """dagster-io/dagster#24650"""
    dag_id, labels = f"stream_{generation}", [f"a{n:02}" for n in range(30)]
    with ThreadPoolExecutor(3) as posters:
        list(posters.map(lambda label: stage.post(dag_id, label), labels))
    stage.settle(dag_id)
    assert sorted(" ".join(stage.batches(dag_id)).split()) == labels
