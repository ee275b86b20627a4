"""A line of 20 DAGs, each in its own file and woken by the one before. Between laps, the floor."""

from collections.abc import Iterator
from itertools import pairwise

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.floor import Floor
from bench.project import Project
from bench.trial import EVERY_SYSTEM, SQLITE, Trial

SYSTEMS = EVERY_SYSTEM
HAND_OFF = "hand-off: one task's end to the next one's start"
LENGTH, LAPS = 20, 15
DAG = """
with dag("link_{number}", {schedule}):
    stamping("link", outlets=[Asset("bench://line/{number}")])
"""


def measure(trial: Trial) -> Iterator[Figure]:
    project, length = trial.project(), trial.size(LENGTH, least=3)
    write_line(project, length)
    floor, laps = None if trial.on_airflow else Floor(trial), []
    with project.running():
        project.wait_until_quiet()
        for _ in range(trial.rounds(LAPS)):
            laps.append(lap(project, length))
            if floor is not None:
                project.wait_until_quiet()
                floor.sample()
    yield from floor.figures() if floor is not None else ()
    floors = Target(3 if trial.system == SQLITE else 5, "floor")
    gaps = [gap for each in laps for gap in each]
    yield timing(HAND_OFF, gaps, floors, Target(50, "airflow"), Target(40, "p99"))
    if len(laps) > 1:
        yield timing("of those, the first lap", laps[0])


def write_line(project: Project, length: int) -> None:
    for number in range(length):
        schedule = f'[Asset("bench://line/{number - 1}")]' if number else None
        project.write(f"link_{number}.py", PRELUDE + DAG.format(number=number, schedule=schedule))


def lap(project: Project, length: int) -> list[float]:
    """The seconds of each hand-off."""
    project.trigger("link_0")
    project.wait_for(lambda: project.count_stamps() >= length, "the end of the line")
    return [after.began - before.ended for before, after in pairwise(project.take_spans())]
