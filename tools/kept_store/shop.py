import os
import time
from datetime import datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import (
    DAG,
    AssetAlias,
    CronPartitionTimetable,
    DeadlineAlert,
    DeadlineReference,
    Param,
    PartitionedAssetTimetable,
    SyncCallback,
    TaskGroup,
    Variable,
    task,
)
from airflow.sdk.exceptions import AirflowSkipException

from headwater import Asset, When

OUT = Path(os.environ["OUT"])
MARCH = {"start_date": datetime(2024, 3, 1), "end_date": datetime(2024, 3, 2), "catchup": True}


def tell(*details, **more):
    print("told")


ORDERS = Asset(name="orders", uri="shop://orders", min={"rows": 1}, alerts="json://chat.invalid")
COSTS = Asset(name="costs", uri="shop://costs", external=True)
STOCK = Asset(name="stock", uri="shop://stock")
HOURS = Asset(name="hours", uri="shop://hours")
MAIL = Asset(name="mail", uri="shop://mail", freshness="1s", alerts=[], on_alert=tell)
FILES = AssetAlias("files")

with DAG("load", schedule="@daily", params={"size": Param(2, type="integer")}, **MARCH):

    @task(outlets=[ORDERS, FILES])
    def orders(outlet_events, task_state_store):
        task_state_store.set("cursor", 7)
        outlet_events[ORDERS].extra = {"rows": 12, "shop": "Zürich"}
        outlet_events[FILES].add(Asset("shop://files/orders.csv"))
        return ["north", "south"]

    @task
    def total(region):
        return region

    @task(outlets=[STOCK])
    def stock():
        raise AirflowSkipException("Nothing is new.")

    with TaskGroup("regions"):
        total.expand(region=orders())
    stock()

with DAG("report", schedule=When(ORDERS & COSTS, match="data_date")):

    @task
    def write(triggering_asset_events):
        with (OUT / "reports").open("a") as file:
            print(len(triggering_asset_events), Variable.get("token"), file=file)

    write()

with DAG("count", schedule=When(STOCK & MAIL, count_skips=True)):
    EmptyOperator(task_id="count")

with DAG("follow", schedule=[ORDERS]):
    BashOperator(task_id="echo", bash_command="echo {{ run_id }}") >> TriggerDagRunOperator(
        task_id="start", trigger_dag_id="started"
    )

with DAG("started", schedule=None):
    EmptyOperator(task_id="nothing")

with DAG("resting", schedule=[ORDERS], is_paused_upon_creation=True):
    EmptyOperator(task_id="nothing")

with DAG("hourly", schedule=CronPartitionTimetable("0 0 * * *", timezone="UTC"), **MARCH):
    EmptyOperator(task_id="make", outlets=[HOURS])

with DAG("by_partition", schedule=PartitionedAssetTimetable(assets=HOURS)):
    EmptyOperator(task_id="take")

LATE = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(days=36_500), SyncCallback(tell))

with DAG("waits", schedule=None, deadline=LATE):
    ExternalTaskSensor(
        task_id="wait", external_dag_id="started", deferrable=True, timeout=3e9, poke_interval=1
    )

with DAG("busy", schedule=None):

    @task(retries=1, retry_delay=timedelta(), pool="narrow")
    def work(ti):
        while ti.try_number == 1:
            time.sleep(1)

    work()
