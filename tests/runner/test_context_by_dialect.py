"""What tasks of each dialect see, under a real `headwater up`.

The expected XCom pulls and date formats are what Airflow 2.11.2 and 3.4.0 give.
"""

import pytest

from tests.support.notes import noted, noting

IMPORTS = {
    "2": """
from airflow import DAG
from airflow.datasets import Dataset as Asset
from airflow.datasets.metadata import Metadata
from airflow.decorators import task
from airflow.operators.python import PythonOperator
""",
    "3": """
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Metadata, task
""",
}

BOTH = """
import dataclasses, sys, pendulum
from notes import note

DAYS = dict(
    schedule="@daily", catchup=True, max_active_runs=1,
    start_date=pendulum.datetime(2024, 3, 1), end_date=pendulum.datetime(2024, 3, 2),
)
orders = Asset("s3://shop/orders_V")

@dataclasses.dataclass
class Total:
    cents: int

with DAG("pull_V", schedule="@once", start_date=pendulum.datetime(2024, 3, 1)):
    @task
    def a(ti=None):
        ti.xcom_push("k", "{{ 1 + 1 }}")
        return "A"

    @task
    def m(x):
        return None if x == 2 else x * 10

    @task
    def look(total, text, ti=None):
        pulls = {
            "any": ti.xcom_pull(),
            "any key": ti.xcom_pull(key="k"),
            "listed": ti.xcom_pull(["none", "a"]),
            "mapped": ti.xcom_pull("m"),
            "one wide": ti.xcom_pull("one"),
            "index": ti.xcom_pull("m", map_indexes=2),
            "indexes": ti.xcom_pull("m", map_indexes=[2, 1, 0]),
            "no index": ti.xcom_pull("m", map_indexes=None),
            "default": ti.xcom_pull("a", map_indexes=0, default=7),
            "arguments": [total == Total(5), text],
        }
        note("pull_V", pulls)

    total = task(task_id="total")(lambda: Total(5))()
    none = task(task_id="none")(lambda: None)()
    first = a()
    [m.expand(x=[1, 2, 3]), m.override(task_id="one").expand(x=[5]), none, total] >> first
    look(total, first["k"])

with DAG("producer_V", **DAYS):
    @task(outlets=[orders])
    def load(**context):
        keys = ["ds", "ts_nodash_with_tz", "data_interval_end", "task_instance_key_str"]
        keys += ["prev_data_interval_start_success", "prev_ds", "next_ds", "tomorrow_ds_nodash"]
        note("dates_V", [str(context.get(key)) for key in keys])
        yield Metadata(orders, {"day": context["ds"], "text": "{{ 1 + 1 }}"})
        return context["ds"]

    load()

def consume(day, extra, ti, triggering_asset_events, triggering_dataset_events, inlet_events):
    event = triggering_asset_events[orders][0]
    note("consume_V", {
        "day": day,
        "extra": extra,
        "keys": [[key.uri for key in triggering_asset_events], list(triggering_dataset_events)],
        "source": [event.source_dag_id, event.source_task_id, event.source_map_index],
        "same": event == triggering_dataset_events[orders.uri][0] == inlet_events[orders][0],
        "unknown": [triggering_dataset_events["x"], Asset("x") in triggering_asset_events],
        "result": event.source_task_instance.xcom_pull(),
        "prior": bool(ti.xcom_pull("load", dag_id="producer_V", include_prior_dates=True)),
    })

with DAG("consumer_V", schedule=[orders], start_date=DAYS["start_date"], max_active_runs=1):
    FIRST = "(triggering_asset_events.values() | first | first)"
    PythonOperator(task_id="consume", python_callable=consume, inlets=[orders], op_kwargs={
        "day": "{{ %s.source_dag_run.logical_date }}" % FIRST,
        "extra": "{{ %s.extra.text }}" % FIRST,
    })

with DAG("exit_V", schedule="@once", start_date=DAYS["start_date"]):
    PythonOperator(task_id="leave", python_callable=lambda: sys.exit(0))
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    files = {f"both_{v}.py": head + BOTH.replace("_V", f"_{v}") for v, head in IMPORTS.items()}
    with noting(tmp_path_factory.mktemp("running"), files) as project:
        yield project


PULLED_ALIKE = {"mapped": [10, 30], "index": 30, "default": 7, "arguments": [True, "{{ 1 + 1 }}"]}


def test_xcom_pull_in_dialect_2(running):
    assert noted(running, "pull_2")[0] == PULLED_ALIKE | {
        "any": "A",
        "any key": "{{ 1 + 1 }}",
        "listed": ["A"],
        "one wide": [50],
        "indexes": [30, 10],
        "no index": [10, 30],
    }


def test_xcom_pull_in_dialect_3(running):
    assert noted(running, "pull_3")[0] == PULLED_ALIKE | {
        "any": None,
        "any key": None,
        "listed": [None, "A"],
        "one wide": 50,
        "indexes": [30, None, 10],
        "no index": None,
    }


def test_the_dates_of_dialect_2(running):
    first, second = noted(running, "dates_2", 2)
    assert first == [
        *("2024-03-01", "20240301T000000+0000", "2024-03-02 00:00:00+00:00"),
        *("producer_2__load__20240301", "None", "2024-02-29", "2024-03-02", "20240302"),
    ]
    assert second[4] == "2024-03-01 00:00:00+00:00"


def test_the_dates_of_dialect_3(running):
    assert noted(running, "dates_3", 2)[1] == [
        *("2024-03-02", "20240302T000000+0000", "2024-03-02 00:00:00+00:00"),
        *("producer_3__load__20240302", "2024-03-01 00:00:00+00:00", "None", "None", "None"),
    ]


@pytest.mark.parametrize("version", ["2", "3"])
def test_a_consumer_learns_the_producers_day_however_late_it_ran(running, version):
    uri = f"s3://shop/orders_{version}"
    assert noted(running, f"consume_{version}")[0] == {
        "day": "2024-03-01 00:00:00+00:00",
        "extra": "{{ 1 + 1 }}",
        "keys": [[uri], [uri]],
        "source": [f"producer_{version}", "load", -1],
        "same": True,
        "unknown": [[], False],
        "result": "2024-03-01",
        "prior": True,
    }


def test_a_clean_exit_is_a_success_only_in_dialect_2(running):
    running.wait_for_task("exit_2", "leave", "success")
    running.wait_for_task("exit_3", "leave", "failed")
