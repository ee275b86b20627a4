"""The scenarios, in Airflow 3's spellings."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, Metadata
from airflow.timetables.assets import AssetOrTimeSchedule
from scenarios import Scenarios

Scenarios(
    suffix="3",
    DAG=DAG,
    Asset=Asset,
    Metadata=Metadata,
    Python=PythonOperator,
    Empty=EmptyOperator,
    Trigger=TriggerDagRunOperator,
    or_time=lambda clock, assets: AssetOrTimeSchedule(timetable=clock, assets=assets),
    events_name="triggering_asset_events",
).define()
