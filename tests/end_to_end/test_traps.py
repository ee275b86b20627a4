"""Each trap beside its cure, in one project that is killed and restarted half-way through."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.project import PASSWORD
from tests.support.stage import Stage

PAUSED = ("batch", "batch_cured", "pause", "pause_cured", "relay")


def post_dated(stage, label, data_date):
    body = {"dataset_uri": f"test://match/{label[0]}", "extra": {"label": label}}
    body["data_date"] = data_date
    return stage.server.http.post("/api/v1/datasets/events", json=body, auth=("admin", PASSWORD))


def dropped(stage, dag_id):
    query = "SELECT reason FROM delivery WHERE dag_id = :d AND state = 'dropped' ORDER BY id"
    return [reason for (reason,) in stage.sql(query, d=dag_id)]


def come_to_rest(stage):
    busy = "SELECT dag_id FROM dag_run WHERE state IN ('queued', 'running')"
    stage.sync()
    stage.wait_for(lambda: not stage.sql(busy), lambda: f"{stage.sql(busy)} to end")


def before_the_restart(stage):
    for dag_id in PAUSED:
        stage.pause(dag_id)
    for dag_id in ("exporter", "skipper", "giver"):
        stage.trigger(dag_id)
    stage.command("dags", "trigger", "source", "--logical-date", "2024-03-05T06:00")
    post_dated(stage, "a1", "2024-03-01")
    for name in ("expire", "pause", "edited", "undated"):
        stage.post(name, "a1")
    stage.post("burst", "a1 a2")
    stage.post("batch", "a1 a2")
    come_to_rest(stage)
    stage.post("deadline", "a1")


def after_the_restart(stage):
    stage.trigger("exporter")
    post_dated(stage, "b2", "March 2, 2024")
    stage.sync()
    flags = ("--data-date", "2024/03/01", "--extra", '{"label": "b1"}')
    stage.command("events", "post", "test://match/b", *flags)
    stage.post("burst", "a3 a4")
    stage.post("skips", "a1")
    for dag_id in PAUSED:
        stage.unpause(dag_id)
    stage.wait_for(lambda: dropped(stage, "expire_cured"), "an event to expire")
    stage.post("expire", "b2")
    stage.wait_for_notes("deadline_cured", 1)
    come_to_rest(stage)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with closing(Stage(tmp_path_factory.mktemp("traps")).with_no_scenarios()) as stage:
        shutil.copytree(Path(__file__).with_name("traps"), stage.dags, dirs_exist_ok=True)
        shutil.move(stage.dags / "headwater.toml", stage.root)
        stage.start()
        before_the_restart(stage)
        stage.server.kill()
        stage.start()
        after_the_restart(stage)
        yield stage


def test_each_option_cures_its_trap(played):
    expected = {
        "match": (["a1 b2"], ["a1 b1"]),
        "expire": (["a1 b2"], []),
        "burst": (["a1", "a2", "a3", "a4"], ["a1 a2 a3"]),
        "batch": (["a1", "a2"], ["a1 a2"]),
        "deadline": ([], ["a1"]),
        "skips": ([], ["a1"]),
        "version": (["a1", "a1"], ["a1"]),
        "pause": ([], ["a1"]),
    }
    seen = {n: (sorted(played.batches(n)), played.batches(f"{n}_cured")) for n in expected}
    assert seen == expected
    assert played.notes("deadline_cured")[0]["missing"] == ["test://deadline/b"]
    assert played.notes("skips_cured")[0]["missing"] == []
    assert dropped(played, "expire_cured")[0] == "it expired after waiting for 2s"
    assert dropped(played, "version_cured") == ["its version is the same as the last event's"]
    assert dropped(played, "pause") == ["the DAG was paused"]
    [event, _] = played.command("events", "list", "test://version_cured/a")
    assert (event["data_date"], event["version"]) == ("2024-03-01", "7")


def test_a_data_date_goes_down_a_chain_where_the_logical_date_is_lost(played):
    [sink] = played.notes("sink")
    assert (sink["ds"], sink["day"], sink["days"]) == (None, "2024-03-04", ["2024-03-04"])
    assert sink["events"] == [["2024-03-04", None, []]]
    assert played.notes("child")[0]["day"] == "2024-03-04"
    assert played.notes("dated_child")[0]["day"] == "2020-01-01"
    assert played.run_states("macro") == ["success"]


def failures(stage, dag_id):
    query = "SELECT task_id, reason FROM task_instance WHERE dag_id = :d AND state = 'failed'"
    return dict(stage.sql(query, d=dag_id))


def test_using_the_date_of_a_mixed_run_is_an_error_that_lists_them(played):
    [note] = played.notes("mixed")
    assert (note["day"], note["days"]) == ("own", ["2024-02-01", "2024-02-02"])
    assert ["2024-02-02", "3"] in note["events"]
    failed = failures(played, "mixed")
    assert failed.keys() == {"see", "by_key", "optional", "template"}
    assert all("2024-02-01, 2024-02-02" in reason for reason in failed.values()), failed
    assert "could be 2024-02-01 or 2024-01-02" in failures(played, "giver")["garble"]


def test_a_run_without_a_date_says_so_unless_the_date_is_optional(played):
    failed = failures(played, "undated")
    assert failed.keys() == {"see", "by_key", "template"}
    assert all("'data_date' is not set" in reason for reason in failed.values()), failed


def test_a_date_is_given_from_outside_and_never_guessed(played):
    refused = post_dated(played, "a3", "03/04/2024")
    assert (refused.status_code, "could be" in refused.text) == (400, True)
    played.command("dags", "trigger", "child", "--data-date", "4 July 2023")
    played.command("dags", "trigger", "by_month", "--partition-key", "2020-02-29T00:00:00")
    assert played.wait_for_notes("child", 2)[1]["day"] == "2023-07-04"
    played.wait_for(lambda: "2020-02-29" in [note["day"] for note in played.notes("by_month")])


def test_an_edit_takes_effect_unless_it_is_broken(played):
    file = played.root / "headwater.toml"
    text = file.read_text()
    assert "Did you mean 'match_cured'?" in played.server.output()
    file.write_text(text.replace('debounce = "2h"', 'debunce = "1s"'))
    played.wait_for(lambda: "Did you mean 'debounce'?" in played.server.output())
    played.sync()
    assert played.run_states("edited_cured") == []
    file.write_text(text.replace('debounce = "2h"', 'debounce = "1s"'))
    played.wait_for_runs("edited_cured", "success")
    assert played.command("dags", "list-import-errors") == []


def test_a_one_off_run_takes_a_date_and_does_not_wait_out_a_debounce(project):
    project.write(
        "burst.py",
        """
        from headwater import DAG, Asset, BashOperator, EmptyOperator, When

        with DAG("producer", schedule=None):
            for name in "xy":
                BashOperator(task_id=name, bash_command="true", outlets=[Asset("a")])
        with DAG("consumer", schedule=When([Asset("a")], debounce="1h")):
            EmptyOperator(task_id="consume")
        """,
    )
    runs = project.run("producer", "--data-date", "2024-03-01")
    assert [(run["dag_id"], run["data_date"]) for run in runs] == [
        ("producer", "2024-03-01"),
        ("consumer", "2024-03-01"),
    ]
