"""`headwater --help`, from the start of the interpreter to its end."""

import time
from collections.abc import Iterator

from bench.figures import Figure, Target, timing
from bench.on_headwater import HeadwaterProject
from bench.trial import SQLITE, Trial

SYSTEMS = (SQLITE,)
ROUNDS = 21


def measure(trial: Trial) -> Iterator[Figure]:
    project = trial.project()
    for words in ("--help", "dags trigger --help"):
        # The first call may have to compile the modules.
        _, *rounds = (_seconds(project, words) for _ in range(1 + trial.rounds(ROUNDS)))
        yield timing(f"headwater {words}", rounds, Target(150))


def _seconds(project: HeadwaterProject, words: str) -> float:
    began = time.perf_counter()
    project.command(*words.split())
    return time.perf_counter() - began
