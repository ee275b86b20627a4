"""Deferred sensors, each waiting for a moment far ahead."""

from collections.abc import Iterator

from bench.figures import Figure
from bench.trial import SQLITE, Trial
from bench.waits import measure_waits

SYSTEMS = (SQLITE,)
DEFINITIONS = """
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync

def wait(task_id, number):
    moment = datetime(2200, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
    DateTimeSensorAsync(task_id=task_id, target_time=moment)
"""


def measure(trial: Trial) -> Iterator[Figure]:
    return measure_waits(trial, DEFINITIONS)
