"""Statistics for the day that the producer fetched, which is not the day on which this runs."""

import json
from collections import Counter
from datetime import UTC, datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.operators.python import PythonOperator
from common.storage import data_path, save

EVENT_FILES = Dataset("shop://site/events")


def compute(triggering_dataset_events):
    events = triggering_dataset_events[EVENT_FILES.uri]
    for day in {event.source_dag_run.logical_date.date() for event in events}:
        with data_path(f"events/{day}.jsonl").open() as lines:
            views = [json.loads(line) for line in lines]
        visitors = len({view["visitor"] for view in views})
        pages = Counter(view["page"] for view in views).most_common()
        title = f"{len(views):,} page views by {visitors} visitors on {day}\n"
        save(f"stats/{day}.txt", title + "".join(f"{page:<10} {n:>5}\n" for page, n in pages))


with DAG("event_stats", schedule=[EVENT_FILES], start_date=datetime(2024, 1, 1, tzinfo=UTC)):
    PythonOperator(task_id="compute", python_callable=compute)
