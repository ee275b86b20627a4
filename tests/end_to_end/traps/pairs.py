"""Valid for Airflow. Each consumer comes twice: headwater.toml gives options to `<name>_cured`."""

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Metadata, task
from airflow.sdk.exceptions import AirflowSkipException
from evidence import events_in, note


def consume(**context):
    print(context)
    events = sorted(events_in(context), key=lambda event: event.timestamp)
    note(context, events=[{"extra": e.extra} for e in events], missing=context["missing_assets"])


for name, letters in {
    "match": "ab",
    "expire": "ab",
    "burst": "a",
    "batch": "a",
    "edited": "a",
    "deadline": "ab",
    "skips": "ab",
    "pause": "a",
}.items():
    for dag_id in (name, f"{name}_cured"):
        with DAG(dag_id, schedule=[Asset(f"test://{name}/{letter}") for letter in letters]):
            PythonOperator(task_id="consume", python_callable=consume)

for name in ("version", "version_cured"):
    with DAG(name, schedule=[Asset(f"test://{name}/a")]):
        PythonOperator(task_id="consume", python_callable=consume)

with DAG("exporter", schedule=None):
    outlets = [Asset("test://version/a"), Asset("test://version_cured/a")]

    @task(outlets=outlets)
    def export():
        for outlet in outlets:
            yield Metadata(outlet, {"label": "a1", "version": 7, "data_date": "1 March 2024"})

    export()

with DAG("skipper", schedule=None):

    @task(outlets=[Asset("test://skips/b")])
    def find_nothing_new():
        raise AirflowSkipException

    find_nothing_new()
