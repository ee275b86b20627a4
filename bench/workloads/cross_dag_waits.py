"""ExternalTaskSensors in poke mode, each waiting for another run of another DAG."""

from collections.abc import Iterator

from bench.figures import Figure
from bench.trial import SQLITE, Trial
from bench.waits import measure_waits

SYSTEMS = (SQLITE,)
DEFINITIONS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

with DAG("awaited", schedule=None):
    EmptyOperator(task_id="work")

def wait(task_id, number):
    ExternalTaskSensor(
        task_id=task_id,
        external_dag_id="awaited",
        external_task_id="work",
        execution_delta=timedelta(minutes=number),
    )
"""


def measure(trial: Trial) -> Iterator[Figure]:
    return measure_waits(trial, DEFINITIONS)
