"""The scenarios, in Airflow 2's spellings."""

from airflow import DAG
from airflow.datasets import Dataset
from airflow.datasets.metadata import Metadata
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.timetables.datasets import DatasetOrTimeSchedule
from scenarios import Scenarios

Scenarios(
    suffix="2",
    DAG=DAG,
    Asset=Dataset,
    Metadata=Metadata,
    Python=PythonOperator,
    Empty=EmptyOperator,
    Trigger=TriggerDagRunOperator,
    or_time=lambda clock, assets: DatasetOrTimeSchedule(timetable=clock, datasets=assets),
    events_name="triggering_dataset_events",
).define()
