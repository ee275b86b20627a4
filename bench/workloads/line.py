"""A line of 20 DAGs, each in its own file and woken by the one before, on SQLite."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from bench.figures import Figure, scaled, timing
from bench.project import Project

LENGTH, LAPS = 20, 15
DAG = """
import os, time
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset

def stamp():
    began = time.time()
    with open(os.environ["STAMPS"], "a") as stamps:
        stamps.write(f"{{began}} {{time.time()}}\\n")

with DAG("link_{number}", schedule=[Asset("bench://line/{number}")]):
    PythonOperator(task_id="stamp", python_callable=stamp, outlets=[Asset("bench://line/{next}")])
"""


def measure(folder: Path, scale: float) -> Iterator[Figure]:
    project = Project(folder)
    for number in range(LENGTH):
        project.write(f"link_{number}.py", DAG.format(number=number, next=number + 1))
    with project.up("--unpause"):
        project.wait_until_quiet()
        laps = [_lap(project) for _ in range(scaled(LAPS, scale))]
    yield timing("one task's end to the next one's start", [gap for lap in laps for gap in lap])
    yield timing("of those, the first lap", laps[0])


def _lap(project: Project) -> list[float]:
    before = len(project.stamps())
    project.command("events", "post", "bench://line/0")
    project.wait_for(lambda: len(project.stamps()) >= before + LENGTH, "the end of the line")
    stamps = project.stamps()[before:]
    return [float(began) - float(ended) for (_, ended), (began, _) in pairwise(stamps)]
