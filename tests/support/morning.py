"""A project at 07:05: the report has not gone out, as a task two DAGs up has failed."""

SHOP = """
import os, time
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Label, Metadata, Param, task
from headwater import Asset

OUT = Path(os.environ["OUT"])
ORDERS = Asset(name="orders", uri="shop://warehouse/orders")
REVENUE = Asset(name="revenue", uri="shop://warehouse/revenue")
ADS = Asset(name="ad_costs", uri="shop://ads/costs", external=True)
ESTIMATE = Asset(name="ad_estimate", uri="shop://ads/estimate", external=True)
REPORT = Asset(name="morning_report", uri="shop://mail/report", freshness="1s")

with DAG(
    "load_orders",
    schedule=None,
    tags=["shop"],
    description="Copy the day's orders into the warehouse",
    doc_md="# Orders\\n\\nOwned by **finance**. <b>raw</b> ![map](https://example.com/map.png)",
):
    @task
    def extract():
        print("asking the shop's database")
        if (OUT / "outage").exists():
            raise ConnectionError("orders-db refused the connection")
        return {"rows": 1200}

    @task(outlets=[ORDERS])
    def load(found):
        yield Metadata(ORDERS, found)

    load(extract())

with DAG("build_revenue", schedule=[ORDERS], tags=["shop"]):
    @task
    def total(region):
        return region

    publish = BashOperator(task_id="publish", bash_command="echo {{ run_id }}", outlets=[REVENUE])
    total.expand(region=["north", "south"]) >> Label("all regions") >> publish

with DAG("send_report", schedule=REVENUE & (ADS | ESTIMATE), tags=["finance"]):
    BashOperator(task_id="send", bash_command="true", outlets=[REPORT])

with DAG("archive", schedule=None):
    ExternalTaskSensor(task_id="wait", external_dag_id="send_report") >> TriggerDagRunOperator(
        task_id="go", trigger_dag_id="export"
    )

with DAG(
    "export",
    schedule=None,
    params={
        "rows": Param(10, type="integer", minimum=1, description="How many to write"),
        "format": Param("csv", enum=["csv", "parquet"]),
        "note": "none",
        "dry": False,
    },
):
    @task
    def write(params):
        print("writing", params["rows"], params["format"], params["note"], flush=True)
        while not (OUT / "go").exists():
            time.sleep(0.05)
        print("all \\x1b[32mwritten\\x1b[0m")

    write()
"""
