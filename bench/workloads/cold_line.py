"""A line of 20 DAGs whose files import pandas, idle for two minutes, behind a task of 5 s."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import pairwise

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.project import Project, WorkloadError
from bench.trial import HEADWATERS, Trial

SYSTEMS = HEADWATERS
LENGTH, ROUNDS = 20, 1
IDLE_SECONDS, PRODUCER_SECONDS = 120, 5
DAG = """
import pandas

with dag("link_{number}", {schedule}):
    stamping("link", {seconds}, outlets=[Asset("bench://line/{number}")])
"""


def measure(trial: Trial) -> Iterator[Figure]:
    if find_spec("pandas") is None:
        raise WorkloadError("It needs pandas, which is not installed.")
    project, length = trial.project(), trial.size(LENGTH, least=3)
    share = min(trial.scale, 1)
    for number in range(length):
        schedule = f'[Asset("bench://line/{number - 1}")]' if number else None
        seconds = 0 if number else PRODUCER_SECONDS * share
        text = DAG.format(number=number, schedule=schedule, seconds=seconds)
        project.write(f"link_{number}.py", PRELUDE + text)
    with project.running():
        laps = [_lap(project, length, IDLE_SECONDS * share) for _ in range(trial.rounds(ROUNDS))]
    yield timing("cold line: the first hand-off", [lap[0] for lap in laps], Target(50))
    yield timing("cold line: the later ones", [gap for lap in laps for gap in lap[1:]])


def _lap(project: Project, length: int, idle_seconds: float) -> list[float]:
    project.wait_until_quiet()
    time.sleep(idle_seconds)
    project.trigger("link_0")
    project.wait_for(lambda: project.count_stamps() >= length, "the end of the line")
    return [after.began - before.ended for before, after in pairwise(project.take_spans())]
