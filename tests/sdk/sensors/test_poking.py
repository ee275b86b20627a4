from contextlib import closing
from datetime import timedelta

import pytest

from headwater.sdk.sensors.base import BaseSensorOperator
from tests.support.played import Played
from tests.support.project import Project

DAG = """
import datetime as dt, os
from airflow.exceptions import AirflowException, AirflowFailException
from airflow.sdk import DAG, Asset, PokeReturnValue, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.sensors.asset import AssetEventSensor, RunStart
from airflow.providers.standard.sensors.bash import BashSensor
from airflow.providers.standard.sensors.date_time import DateTimeSensor, DateTimeSensorAsync
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.providers.standard.sensors.time import TimeSensorAsync
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor
from airflow.providers.standard.sensors.weekday import DayOfWeekSensor

OUT = os.environ["OUT"]
MODES = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferred": {"deferrable": True}}
ERRORS = {"value": ValueError, "airflow": AirflowException, "fail": AirflowFailException}
SOON = "{{ ti.start_date + macros.timedelta(seconds=1) }}"
orders = Asset("orders")

def ask(error):
    if error:
        raise ERRORS[error]("no")

@task.sensor(poke_interval=0.01)
def third_time(name):
    with open(f"{OUT}/{name}.pids", "a+") as file:
        print(os.getpid(), file=file)
        file.seek(0)
        pids = file.read().split()
    return PokeReturnValue(len(pids) == 3, len(set(pids)))

@task(outlets=[orders])
def produce(outlet_events):
    outlet_events[orders].extra = {"region": "north"}

with DAG("sensors", max_active_tasks=64, default_args={"poke_interval": 0.05}):
    for flag in ("soft_fail", "never_fail", "silent_fail"):
        for error in (*ERRORS, None):
            PythonSensor(task_id=f"{flag}-{error}", python_callable=ask, op_args=[error],
                timeout=0, **{flag: True})
    for mode in ("poke", "reschedule"):
        third_time.override(task_id=f"third-{mode}", mode=mode)(mode)
        PythonSensor(task_id=f"never-{mode}", python_callable=lambda: False, mode=mode,
            timeout=0.5, retries=1)
    for mode, how in MODES.items():
        slow = how | {"poke_interval": 600}
        DateTimeSensor(task_id=f"moment-{mode}", target_time=SOON, **slow)
        WaitSensor(task_id=f"wait-{mode}", time_to_wait=dt.timedelta(seconds=1), **slow)
        TimeDeltaSensor(task_id=f"delta-{mode}", delta=dt.timedelta(seconds=1), **slow)
        DateTimeSensor(task_id=f"far-{mode}", target_time="2999-01-01", timeout=0.5,
            soft_fail=True, **slow)
        FileSensor(task_id=f"file-{mode}", filepath=OUT + "/**/{{ ds }}.csv", recursive=True, **how)
        FileSensor(task_id=f"empty-{mode}", filepath=OUT + "/empty", timeout=0.5, **how)
    DateTimeSensorAsync(task_id="from_trigger", target_time=SOON, start_from_trigger=True,
        end_from_trigger=True)
    TimeSensorAsync(task_id="midnight", target_time=dt.time(0))
    DayOfWeekSensor(task_id="friday", week_day="Friday", use_task_logical_date=True)
    BashSensor(task_id="bash", bash_command="ls $OUT/in/deep/{{ ds }}.csv")
    BashSensor(task_id="bash_code", bash_command="exit 3", retry_exit_code=1, retries=1)
    AssetEventSensor(task_id="events", asset=orders, after=RunStart(), extra={"region": "north"})
    AssetEventSensor(task_id="no_events", asset=orders, extra={"region": "south"}, timeout=0.5)
    FileSensor(task_id="gate", filepath=OUT + "/in") >> produce()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("sensors"))) as project:
        project.write("sensors.py", DAG)
        (project.out / "empty").mkdir()
        project.up()
        run = Played.start(project, "sensors")
        project.wait_for_task("sensors", "file-deferred", "deferred")
        (project.out / "in/deep").mkdir(parents=True)
        (project.out / "in/deep/2024-03-01.csv").touch()
        yield run.finish()


@pytest.mark.parametrize(
    ("flag", "states"),
    [
        ("soft_fail", ["failed", "failed", "skipped", "skipped"]),
        ("never_fail", ["skipped", "skipped", "skipped", "failed"]),
        ("silent_fail", ["failed", "failed", "failed", "failed"]),
    ],
)
def test_errors_and_time_outs_end_as_on_airflow(run, flag, states):
    assert [run.state(f"{flag}-{each}") for each in ("value", "airflow", "fail", None)] == states


def test_silent_fail_goes_on_until_the_time_out(run):
    assert "timed out" in run.reason("silent_fail-value")


def test_only_poke_mode_keeps_its_process(run):
    assert (run.result("third-poke"), run.result("third-reschedule")) == (1, 3)


@pytest.mark.parametrize("task_id", ["never-poke", "never-reschedule", "bash_code"])
def test_a_time_out_or_an_unexpected_exit_code_is_not_retried(run, task_id):
    assert (run.state(task_id), run.tries(task_id)) == ("failed", 1)


@pytest.mark.parametrize("mode", ["poke", "reschedule", "deferred"])
def test_times_and_files_are_waited_for_in_every_mode(run, mode):
    states = [run.state(f"{case}-{mode}") for case in ("moment", "wait", "delta", "file")]
    assert states == ["success"] * 4
    assert (run.state(f"far-{mode}"), run.state(f"empty-{mode}")) == ("skipped", "failed")


@pytest.mark.parametrize("task_id", ["from_trigger", "midnight", "friday", "bash"])
def test_the_other_sensors_succeed(run, task_id):
    assert run.state(task_id) == "success"


def test_an_event_sensor_returns_the_events_that_pass_its_filters(run):
    [event] = run.result("events")

    assert (event["extra"], event["source_task_id"]) == ({"region": "north"}, "produce")
    assert run.state("no_events") == "failed"


def test_back_off_doubles_up_to_max_wait(monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)

    class Slow(BaseSensorOperator):
        def poke(self, context):
            return len(pauses) == 6

    limit = timedelta(seconds=70)
    Slow(task_id="t", poke_interval=10, exponential_backoff=True, max_wait=limit).execute({})

    bounds = [(5, 10), (10, 20), (20, 40), (40, 70), (70, 70), (70, 70)]
    assert all(low <= pause <= high for pause, (low, high) in zip(pauses, bounds, strict=True))
