"""From the first command on an empty home and database to the first line of the first task."""

import time
from collections.abc import Iterator

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.project import Project
from bench.trial import EVERY_SYSTEM, Trial

SYSTEMS = EVERY_SYSTEM
ROUNDS = 7
DAG = """
with dag("first", "@once"):
    stamping("first")
"""


def measure(trial: Trial) -> Iterator[Figure]:
    rounds = [_start_seconds(trial.project(from_nothing=True)) for _ in range(trial.rounds(ROUNDS))]
    yield timing("empty home to first task", rounds, Target(2), unit="s")


def _start_seconds(project: Project) -> float:
    project.write("first.py", PRELUDE + DAG)
    began = time.time()
    with project.running():
        project.wait_for(lambda: project.count_stamps() > 0, "the first task")
        return project.take_spans()[0].began - began
