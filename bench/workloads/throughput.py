"""Python tasks that only stamp, in lines of ten: 200 DAGs of one file, all woken at once."""

import statistics
from collections.abc import Iterator

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target
from bench.project import PATIENCE_SECONDS, Project, WorkloadError
from bench.trial import EVERY_SYSTEM, Trial

SYSTEMS = EVERY_SYSTEM
LINES, LENGTH, ROUNDS = 200, 10, 3
AIRFLOW_LINES, AIRFLOW_CAP_SECONDS = 8, 25
DAG = """
with dag("source"):
    stamping("source", outlets=[Asset("bench://go")])

for number in range({lines}):
    with dag(f"line_{{number}}", [Asset("bench://go")]):
        steps = [stamping(f"step_{{step}}") for step in range({length})]
        for before, after in zip(steps, steps[1:]):
            before >> after
"""


def measure(trial: Trial) -> Iterator[Figure]:
    yield tasks_a_second(trial, trial.project(), "throughput: a process for each task", Target(200))
    if not trial.on_airflow:
        project = trial.project()
        project.env["HEADWATER_REUSE_PROCESSES"] = "*"
        yield tasks_a_second(trial, project, "throughput: with reuse_processes", Target(1000))


def tasks_a_second(trial: Trial, project: Project, name: str, target: Target) -> Figure:
    lines = trial.size(AIRFLOW_LINES if trial.on_airflow else LINES)
    cap = AIRFLOW_CAP_SECONDS if trial.on_airflow else PATIENCE_SECONDS
    project.write("lines.py", PRELUDE + DAG.format(lines=lines, length=LENGTH))
    with project.running():
        rounds = [_round(project, lines * LENGTH, cap) for _ in range(trial.rounds(ROUNDS))]
        memory = [] if trial.on_airflow else [project.memory_note()]
    rate = statistics.median(count / seconds for count, seconds in rounds)
    note = "; ".join([f"{min(count for count, _ in rounds):,} tasks", *memory])
    return Figure(name, rate, "tasks/s", samples=len(rounds), targets=(target,), note=note)


def _round(project: Project, count: int, cap_seconds: float) -> tuple[int, float]:
    """The tasks that ended in time, and the seconds from the source's end to the last one's."""
    project.wait_until_quiet()
    project.trigger("source")
    project.wait_for(lambda: project.count_stamps() > 0, "the source")
    project.wait_at_most(cap_seconds, lambda: project.count_stamps() > count)
    source, *steps = project.take_spans()
    if not steps:
        raise WorkloadError(f"No task ran in {cap_seconds} s.")
    return len(steps), max(step.ended for step in steps) - source.ended
