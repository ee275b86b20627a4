"""`headwater simulate` over a month of 100 daily DAGs, from the command to its last line."""

import time
from collections.abc import Iterator

from bench.figures import Figure, timing
from bench.trial import SQLITE, Trial

SYSTEMS = (SQLITE,)
DAGS, DAYS, ROUNDS = 100, 30, 3
DAG = """
from datetime import datetime
from airflow.sdk import DAG, Asset, task

with DAG("daily_{number}", schedule={schedule}, start_date=datetime(2024, 1, 1)):
    @task(outlets=[Asset("bench://daily/{number}")])
    def work(): pass
    work()
"""


def measure(trial: Trial) -> Iterator[Figure]:
    """In lines of four: a clock, at an hour of its own, and three DAGs that follow by asset."""
    project, count = trial.project(), trial.size(DAGS)
    for number in range(count):
        follows = f'[Asset("bench://daily/{number - 1}")]'
        schedule = follows if number % 4 else f'"0 {number // 4 % 24} * * *"'
        project.write(f"daily_{number}.py", DAG.format(number=number, schedule=schedule))
    seconds = []
    for _ in range(trial.rounds(ROUNDS)):
        began = time.perf_counter()
        project.command("simulate", str(project.dags), "--from", "2030-01-01", f"--for={DAYS}d")
        seconds.append(time.perf_counter() - began)
    yield timing(f"{count * DAYS:,} runs, one file for each DAG", seconds, unit="s")
