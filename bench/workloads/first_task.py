"""From starting `headwater up` on an empty home to the first line of its first task."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure, scaled, timing
from bench.project import Project

ROUNDS = 7
DAG = """
import datetime, os, time
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG

def stamp():
    began = time.time()
    with open(os.environ["STAMPS"], "a") as stamps:
        stamps.write(f"{began}\\n")

with DAG("first", schedule="@once", start_date=datetime.datetime(2024, 1, 1)):
    PythonOperator(task_id="stamp", python_callable=stamp)
"""


def measure(folder: Path, scale: float) -> Iterator[Figure]:
    rounds = [_start_seconds(folder / str(number)) for number in range(scaled(ROUNDS, scale))]
    yield timing("empty home to first task", rounds)


def _start_seconds(folder: Path) -> float:
    project = Project(folder)
    project.write("first.py", DAG)
    began = time.time()
    with project.up("--unpause"):
        project.wait_for(lambda: bool(project.stamps()), "the first task")
    return float(project.stamps()[0][0]) - began
