"""One `check` of a folder with each trap, and with the look-alikes that must raise no alarm."""

from contextlib import closing

import pytest

from headwater.rules.lint.typos import likely_meant
from tests.support.project import Project

HEAD = """\
from datetime import datetime, timedelta
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, AssetAlias, CronDataIntervalTimetable, get_current_context, task
from headwater import When
START = datetime(2024, 1, 1)
a, b = Asset("s3://shop/orders"), Asset("s3://shop/costs")
"""
FILES = {
    "makers.py": """
with DAG("orders", schedule=CronDataIntervalTimetable("0 0 * * *", "UTC"), start_date=START):
    EmptyOperator(task_id="load", outlets=[a, Asset("s3://shop/part_1")])
with DAG("costs", schedule="0 2 * * *", start_date=START):
    EmptyOperator(task_id="load", outlets=[b])
with DAG("shifted", schedule="0 2 * * *", start_date=START, data_date_offset="-1d"):
    EmptyOperator(task_id="load", outlets=[Asset("s3://shop/stock")])
with DAG("monthly", schedule="0 2 1 * *", start_date=START):
    EmptyOperator(task_id="load", outlets=[AssetAlias("exports")], doc="sends s3://out/sent")
""",
    "wiring.py": """
with DAG("typo", schedule=[Asset("s3://shop/ordres")]): pass
with DAG("sibling", schedule=[Asset("s3://shop/part_2")]): pass
with DAG("hushed", schedule=[Asset("s3://far/one")]): pass  # headwater: ignore[no-producer]
with DAG("listed", schedule=[Asset("s3://far/two")]): pass
with DAG("outside", schedule=[Asset("s3://far/three")]): pass
with DAG("by_alias", schedule=[Asset("s3://out/sent")]): pass
with DAG("ping", schedule=[Asset("pong_made")]):
    EmptyOperator(task_id="t", outlets=[Asset("ping_made")])
with DAG("pong", schedule=[Asset("ping_made")]):
    EmptyOperator(task_id="t", outlets=[Asset("pong_made")])
with DAG("coupled", schedule="0 3 * * *", start_date=START):
    EmptyOperator(task_id="t", inlets=[b])
with DAG("seed", schedule=None):
    EmptyOperator(task_id="t", outlets=[Asset("countries")])
with DAG("reads_seed", schedule="@daily", start_date=START):
    EmptyOperator(task_id="t", inlets=[Asset("countries")])
with DAG("one_off", schedule="@once", start_date=START):
    EmptyOperator(task_id="t", inlets=[b])
with DAG("unmatched", schedule=When(a & b, match="data_date")): pass
with DAG("matched", schedule=When(a & Asset("s3://shop/stock"), match="data_date")): pass
""",
    "sensors.py": """
def sensing(dag_id, schedule, target="costs", **more):
    with DAG(dag_id, schedule=schedule, start_date=START):
        ExternalTaskSensor(task_id="wait", external_dag_id=target, inlets=[b], **more)
sensing("off_by_hours", "30 5 * * *")
sensing("in_step", "30 5 * * *", execution_delta=timedelta(hours=3, minutes=30))
sensing("by_function", "30 5 * * *", execution_date_fn=lambda moment: moment)
sensing("no_such_task", "0 2 * * *", external_task_id="laod")
sensing("undated", [a])
sensing("no_such_group", "0 2 * * *", external_task_group_id="loads")
from airflow.sdk import DeltaDataIntervalTimetable as Every
with DAG("by_delta", schedule=Every(timedelta(days=1)), start_date=START, catchup=True):
    ExternalTaskSensor(task_id="wait", external_dag_id="costs")
import pendulum
IN_PARIS = pendulum.datetime(2024, 1, 1, tz="Europe/Paris")
with DAG("paris", schedule="0 4 * * *", start_date=IN_PARIS):
    ExternalTaskSensor(task_id="wait", external_dag_id="costs")
with DAG("now_and_then", schedule="0 * * * *", start_date=START):
    ExternalTaskSensor(task_id="wait", external_dag_id="monthly")
""",
    "habits.py": """
FIRST = "(triggering_asset_events.values() | first | first)"
with DAG("careless", schedule=[a, b]):
    BashOperator(task_id="template", bash_command="echo {{ ds }}")
    BashOperator(task_id="first", bash_command="echo {{ %s.timestamp }}" % FIRST)
    @task
    def named(ds): pass
    @task
    def keyed(**context):
        return context["logical_date"]
    @task
    def oldest(triggering_asset_events):
        events = triggering_asset_events[a]
        return events[0].extra
    named(), keyed(), oldest()
with DAG("pasting", schedule=[a]):
    BashOperator(task_id="bare", bash_command="ls {{ %s.extra['path'] }}" % FIRST)
with DAG("careful", schedule=[a]):
    BashOperator(task_id="env", bash_command='ls "$P"', env={"P": "{{ %s.extra.p }}" % FIRST})
    BashOperator(task_id="number", bash_command="head -{{ %s.extra.n | int }}" % FIRST)
    BashOperator(task_id="guarded", bash_command="echo {{ ds | default('none') }}")
    @task
    def given(ds, logical_date=None): pass
    @task
    def asks_first():
        context = get_current_context()
        if "ds" not in context:
            return None
        return context["ds"]
    @task
    def tolerant(**context):
        with contextlib.suppress(KeyError):
            print(context["ts"])
        context["ds"] = "today"
        return context["ds"]
    given("2024-01-01"), asks_first(), tolerant()
    BashOperator(task_id="tested", bash_command="ls {{ '-l' if %s.extra.long else '' }}" % FIRST)
    BashOperator(task_id="remark", bash_command="# it's\\nls '{{ %s.extra.p }}'" % FIRST)
with DAG("thorough", schedule=[a, b]):
    @task
    def all_events(triggering_asset_events):
        for asset, events in triggering_asset_events.items():
            print(events[0].source_dag_id, [event.extra for event in events])
    @task
    def newest(triggering_asset_events):
        events = triggering_asset_events[a]
        events.sort(key=lambda event: event.timestamp, reverse=True)
        return events[0]
    @task
    def sole(triggering_asset_events):
        assert len(triggering_asset_events[a]) == 1
        return triggering_asset_events[a][0]
    all_events(), newest(), sole()
    EACH = "{% for asset in triggering_asset_events %}{{ loop.index }}{% endfor %}"
    COUNT = "{{ triggering_asset_events.values() | first | length }}"
    BashOperator(task_id="each", bash_command=f"echo {EACH} {COUNT}")
""",
}
SETTINGS = """
ignore_findings = ["no-producer:listed"]
[assets."s3://far/three"]
external = true
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("lint"))) as project:
        for name, text in FILES.items():
            project.write(name, HEAD + text.lstrip("\n"))
        project.write("headwater.toml", SETTINGS)
        yield project.json("check", project.dags, "--strict", code=1)


def found(checked, code):
    return [each for each in checked["findings"] if each["code"] == code]


def test_every_trap_is_found_and_nothing_else(checked):
    assert checked["errors"] == []
    named = [(each["code"], each["dag_id"]) for each in checked["findings"]]
    assert sorted(each for each in named if each[0] != "asset-cycle") == [
        ("clock-coupled", "coupled"),
        ("data-dates-differ", "unmatched"),
        ("first-event-only", "careless"),
        ("first-event-only", "careless"),
        ("near-miss-uri", "typo"),
        ("no-logical-date", "careless"),
        ("no-logical-date", "careless"),
        ("no-logical-date", "careless"),
        ("no-producer", "sibling"),
        ("sensor-never-matches", "by_delta"),
        ("sensor-never-matches", "no_such_group"),
        ("sensor-never-matches", "no_such_task"),
        ("sensor-never-matches", "off_by_hours"),
        ("sensor-never-matches", "paris"),
        ("sensor-never-matches", "undated"),
        ("unquoted-event-data", "pasting"),
    ]
    [cycle] = found(checked, "asset-cycle")
    assert "ping -> ping_made -> pong" in cycle["message"]


def test_each_has_a_file_a_line_and_a_fix(checked):
    assert all(each["file"] and each["line"] and each["fix"] for each in checked["findings"])
    [typo] = found(checked, "near-miss-uri")
    assert (typo["file"], typo["line"]) == ("wiring.py", 9)
    assert typo["fix"].startswith("Write 's3://shop/orders'.")
    assert [each["line"] for each in found(checked, "no-logical-date")] == [11, 14, 17]


def test_the_fixes_are_the_ones_that_work(checked):
    fixes = {each["dag_id"]: each["fix"] for each in found(checked, "sensor-never-matches")}
    assert fixes["off_by_hours"] == "Set execution_delta=timedelta(hours=3, minutes=30)."
    assert fixes["paris"].startswith("No one execution_delta fits")
    assert fixes["no_such_task"] == "Did you mean 'load'?"
    assert 'give costs data_date_offset = "-1d"' in found(checked, "data-dates-differ")[0]["fix"]


@pytest.mark.parametrize(
    ("written", "made", "is_typo"),
    [
        ("s3://shop/ordres", "s3://shop/orders", True),
        ("s3://shop/order", "s3://shop/orders", True),
        ("s3://shop/Orders", "s3://shop/orders", True),
        ("s3://shop/daily-orders", "s3://shop/daily_orders", True),
        ("s3://shop/campain_costs_2024", "s3://shop/campaign_costs_2024", True),
        ("s3://shop/orders_2", "s3://shop/orders_1", False),
        ("s3://shop/orders_v2", "s3://shop/orders", False),
        ("s3://shop/2024-01-31/orders", "s3://shop/2024-02-01/orders", False),
        ("s3://shop/orders_jun", "s3://shop/orders_jul", False),
        ("s3://shop/team_a", "s3://shop/team_b", False),
        ("s3://shop/east", "s3://shop/west", False),
        ("ods.orders", "dds.orders", False),
        ("s3://shop/orders_eu", "s3://shop/orders", False),
    ],
)
def test_a_slip_is_told_from_a_sibling(written, made, is_typo):
    assert likely_meant(written, [made]) == (made if is_typo else None)
