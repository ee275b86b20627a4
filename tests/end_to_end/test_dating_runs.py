"""A run's type, id and dates, by dialect.

Checked against Airflow 2.11.2 and 3.4.0. On 2.11.2 the logical date is some milliseconds after the
newest event's time. On 3.4.0 using a missing date fails too, but does not say what to use.
"""

import re
from datetime import datetime

import pytest


def at(text):
    return datetime.fromisoformat(text)


def march(day):
    return at(f"2024-03-{day:02}T00:00:00+00:00")


def dates_of(note):
    names = ("logical_date", "data_interval_start", "data_interval_end")
    return tuple(at(note["dates"][name]) for name in names)


def run_types(stage, dag_id):
    return [
        kind for (kind,) in stage.sql("SELECT run_type FROM dag_run WHERE dag_id = :d", d=dag_id)
    ]


@pytest.fixture
def produced(stage, generation):
    """The daily producers run for 1 March and for 5 March. Doing so again changes nothing."""
    for name in ("daily_first", "daily_fifth"):
        stage.unpause(f"{name}_{generation}")
        stage.wait_for_runs(f"{name}_{generation}", "success")


@pytest.mark.usefixtures("produced")
def test_a_producer_keeps_its_own_clock(stage, generation):
    (note,) = stage.notes(f"daily_first_{generation}")
    assert run_types(stage, f"daily_first_{generation}") == ["scheduled"]
    assert note["run_id"] == "scheduled__2024-03-01T00:00:00+00:00"
    assert dates_of(note) == (march(1), march(1), march(2 if generation == "2" else 1))


@pytest.mark.usefixtures("produced")
@pytest.mark.parametrize("generation", ["2"], ids=["airflow2"])
@pytest.mark.parametrize(("dag_id", "last_day"), [("dated_2", 2), ("spanning_2", 6)])
def test_in_2_it_has_the_newest_events_time_and_spans_the_source_runs(stage, dag_id, last_day):
    (note,) = stage.wait_for_notes(dag_id, 1)
    logical_date, *interval = dates_of(note)
    assert run_types(stage, dag_id) == ["dataset_triggered"]
    assert note["run_id"] == f"dataset_triggered__{logical_date.isoformat()}"
    assert interval == [march(1), march(last_day)]
    assert note["dates"]["ds"] == logical_date.date().isoformat()
    assert logical_date == at(note["events"][-1]["timestamp"])


def test_in_2_an_event_with_no_run_counts_as_its_timestamp(stage):
    stage.post("undated_2", "a1")
    (note,) = stage.wait_for_notes("undated_2", 1)
    assert dates_of(note)[1:] == (at(note["events"][0]["timestamp"]),) * 2


@pytest.mark.usefixtures("produced")
@pytest.mark.parametrize("generation", ["3"], ids=["airflow3"])
@pytest.mark.parametrize("dag_id", ["dated_3", "spanning_3"])
def test_in_3_it_has_no_logical_date_or_interval(stage, dag_id):
    (note,) = stage.wait_for_notes(dag_id, 1)
    columns = "run_type, logical_date, data_interval_start, data_interval_end"
    rows = stage.sql(f"SELECT {columns} FROM dag_run WHERE dag_id = :d", d=dag_id)
    assert rows == [("asset_triggered", None, None, None)]
    assert note["dates"] == {}
    run_after = at(note["run_after"])
    assert re.fullmatch(rf"asset_triggered__{re.escape(run_after.isoformat())}_\w+", note["run_id"])
    assert run_after == at(note["events"][-1]["timestamp"])


def test_in_3_using_a_date_fails_and_says_what_to_use_instead(stage):
    stage.post("needs_date_3", "a1")
    stage.wait_for_runs("needs_date_3", "failed")
    tasks = ("by_template", "by_parameter")
    assert [stage.task_states("needs_date_3", task_id) for task_id in tasks] == [["failed"]] * 2
    for task_id in tasks:
        assert "run_after" in stage.log("needs_date_3", task_id)


@pytest.mark.usefixtures("produced")
def test_a_template_reaches_the_source_runs_logical_date(stage, generation):
    (note,) = stage.wait_for_notes(f"templated_{generation}", 1)
    assert note["text"] == "2024-03-01 00:00:00+00:00"


def test_a_run_made_by_another_dag_is_named_manual_and_has_a_date(stage, generation):
    child = f"child_{generation}"
    stage.trigger(f"parent_{generation}")
    (note,) = stage.wait_for_notes(child, 1)
    assert run_types(stage, child) == ["manual" if generation == "2" else "operator_triggered"]
    assert note["run_id"].startswith("manual__")
    assert "logical_date" in note["dates"]
