"""The memory that 5,000 waiting tasks add to an idle Headwater: 50 runs of 100 tasks."""

import time
from collections.abc import Iterator

from bench.figures import Figure
from bench.trial import Trial

RUNS, TASKS = 50, 100
DAG = """
from datetime import UTC, datetime, timedelta
from airflow.sdk import DAG
{definitions}

first = datetime(2024, 1, 1, tzinfo=UTC)
with DAG(
    "waiting",
    schedule="@daily",
    start_date=first,
    end_date=first + timedelta(days={runs} - 1),
    catchup=True,
    max_active_runs={runs},
):
    for number in range({tasks}):
        wait(f"wait_{{number}}", number)
"""


def measure_waits(trial: Trial, definitions: str, *, stamped: bool = False) -> Iterator[Figure]:
    """`definitions` gives `wait(task_id, number)`. If `stamped`, each wait stamps as it begins."""
    runs = trial.size(RUNS)
    count = runs * TASKS
    project = trial.project()
    project.write("waiting.py", DAG.format(definitions=definitions, runs=runs, tasks=TASKS))
    with project.up():
        project.wait_until_quiet()
        idle = project.memory_mb()
        project.command("dags", "unpause", "waiting")
        began = time.monotonic()
        project.wait_for(lambda: project.count_tasks("deferred") == count, "every task to wait")
        took = time.monotonic() - began
        if stamped:
            project.wait_for(lambda: len(project.stamps()) >= count, "every trigger to start")
        project.wait_until_quiet()
        waiting = project.memory_mb()
    yield Figure("idle", sum(idle), "MB", note=f"{len(idle)} processes")
    yield Figure(f"with {count:,} waits", sum(waiting), "MB", note=f"{len(waiting)} processes")
    yield Figure("memory added", sum(waiting) - sum(idle), "MB")
    yield Figure("until all were waiting", took, "s")
