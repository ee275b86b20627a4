"""The `headwater` fixture and `headwater simulate`, which play the same stage."""

from datetime import UTC, date, datetime, timedelta

import pytest

from headwater.model.errors import NotFoundError

DAGS = """
from datetime import datetime, timedelta
from airflow import DAG, Dataset
from airflow.operators.python import PythonOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor

revenue, costs = Dataset("shop://revenue"), Dataset("ads://costs")
START = datetime(2020, 1, 1)

def work(task_id, **more):
    return PythonOperator(task_id=task_id, python_callable=lambda: 1 / 0, **more)

with DAG("shop", schedule="@daily", start_date=START):
    work("load", outlets=[revenue], retries=1, retry_delay=timedelta(minutes=10))
with DAG("mail", schedule=[revenue, costs], start_date=START):
    work("send") >> TriggerDagRunOperator(
        task_id="kick", trigger_dag_id="archive", wait_for_completion=True
    )
with DAG("archive", schedule=None, start_date=START):
    work("zip")
with DAG("audit", schedule="@daily", start_date=START):
    ExternalTaskSensor(task_id="wait", external_dag_id="shop", timeout=3 * 3600) >> work("count")
"""


def at(day, hour=0, minute=0):
    return datetime(2030, 1, day, hour, minute, tzinfo=UTC)


def test_a_user_emits_advances_and_asserts(project, headwater):
    project.write("all.py", DAGS)
    play = headwater(project.dags, start="2030-01-01")
    play.delay("shop", "2h")
    play.fail("shop.load", on="2030-01-01", tries=1)
    play.advance("6h")
    [shop] = play.runs("shop")
    assert (shop.state, shop.data_date, shop.end_date) == ("success", date(2029, 12, 31), at(1, 2))
    assert play.runs("audit")[0].end_date == at(1, 2, 1)
    assert play.runs("mail") == []
    assert play.why("mail").missing == ("ads://costs/",)

    play.emit("ads://costs", {"rows": 3})
    assert play.runs("mail")[0].tasks == {"send": "running", "kick": "none"}
    play.advance(timedelta(hours=1))
    [mail] = play.runs("mail")
    assert [event.extra for event in mail.events] == [{}, {"rows": 3}]
    assert mail.state == play.runs("archive")[0].state == "success"
    assert mail.end_date == play.runs("archive")[0].end_date
    assert play.runs("archive")[0].data_date == date(2029, 12, 31)

    play.pause("mail")
    play.advance_to("2030-01-02 12:00")
    assert play.runs("shop")[1].end_date == at(2, 4, 10)
    assert play.runs("audit")[1].tasks == {"wait": "failed", "count": "upstream_failed"}
    play.unpause("mail")
    assert len(play.why("mail").missing) == 2
    with pytest.raises(NotFoundError, match=r"Did you mean 'shop\.load'"):
        play.skip("shop.laod")


def test_a_sensor_finds_a_run_from_before_the_start(project, headwater):
    project.write(
        "all.py",
        f"""{DAGS}
for dag_id, hours in (("behind", 24), ("adrift", 25)):
    with DAG(dag_id, schedule="@daily", start_date=START):
        delta = timedelta(hours=hours)
        ExternalTaskSensor(task_id="w", external_dag_id="shop", execution_delta=delta, timeout=60)
""",
    )
    play = headwater(project.dags)
    play.advance("25h")
    assert [run.state for run in play.runs("behind")] == ["success", "success"]
    assert [run.state for run in play.runs("adrift")] == ["failed", "failed"]


def test_an_emitted_event_is_read_as_a_posted_one_is(project, headwater):
    project.write("all.py", DAGS)
    project.write("headwater.toml", '[assets."ads://costs"]\nfrom_extra = true\n')
    play = headwater(project.dags)
    event = play.emit("ads://costs", {"data_date": "2030-01-05", "version": "v"})
    assert (event.data_date, event.version) == (date(2030, 1, 5), "v")
    event = play.emit("ads://costs", data_date="2030-01-05T00:30+09:00", version=7)
    assert (event.data_date, event.version) == (date(2030, 1, 5), "7")


def test_simulate_prints_the_runs_and_what_is_left_waiting(project):
    project.write("all.py", DAGS)
    project.write("headwater.toml", '[assets."shop://revenue"]\nfreshness = "26h"\n')
    flags = ["--from", "2030-01-01", "--for", "3d", "--fail", "shop@2030-01-01"]
    flags += ["--dated-event", "ads://costs", "30 6 * * *", "-1"]
    flags += ["--event", "ads://costs", "2030-01-03 23:00"]
    played = project.json("simulate", project.dags, *flags)
    runs = [(run["dag_id"], run["state"], run["data_dates"]) for run in played["runs"]]
    assert [run for run in runs if run[0] in ("shop", "mail")] == [
        ("shop", "success", ["2029-12-31"]),
        ("mail", "success", ["2029-12-31"]),
        ("shop", "failed", ["2030-01-01"]),
        ("shop", "success", ["2030-01-02"]),
        ("mail", "success", ["2030-01-01", "2030-01-02"]),
    ]
    assert [(each["dag_id"], each["missing"]) for each in played["waiting"]] == [
        ("mail", ["shop://revenue/"])
    ]
    late, back = (e["text"] for e in played["happenings"] if e["type"] == "FreshnessChanged")
    assert "is late" in late
    assert "has recovered" in back


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--for", "30"], "--for: '30' is not a duration"),
        (["--event", "x", "1999-01-01"], "outside the time that is simulated"),
        (["--to", "1999-01-01"], "must end after it starts"),
    ],
)
def test_a_bad_flag_is_named(project, flags, cause):
    assert cause in project.cli("simulate", project.dags, *flags, code=1).stderr
