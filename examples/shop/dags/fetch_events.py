"""Fetch each day's event file. Written in Airflow 2's spellings, as is its consumer."""

import hashlib
from datetime import UTC, datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.exceptions import AirflowSkipException
from airflow.operators.python import PythonOperator
from common.sources import download_page_views
from common.storage import save

EVENT_FILES = Dataset("shop://site/events")


def fetch(ds, inlet_events, outlet_events):
    text = download_page_views(ds)
    digest = hashlib.sha256(text.encode()).hexdigest()
    # Past events, not the file on disk: a try that died after saving it has told nobody.
    announced = {event.extra.get("day"): event.extra for event in inlet_events[EVENT_FILES]}
    if announced.get(ds, {}).get("sha256") == digest:
        raise AirflowSkipException(f"Nothing is new for {ds}")
    save(f"events/{ds}.jsonl", text)
    outlet_events[EVENT_FILES].extra = {"day": ds, "sha256": digest}


with DAG(
    "fetch_events", schedule="@daily", start_date=datetime(2024, 1, 1, tzinfo=UTC), catchup=False
):
    PythonOperator(
        task_id="fetch", python_callable=fetch, inlets=[EVENT_FILES], outlets=[EVENT_FILES]
    )
