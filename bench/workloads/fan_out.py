"""One event wakes many DAGs, which one file makes: from its task's end to the last one's start."""

from collections.abc import Iterator

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.project import PATIENCE_SECONDS
from bench.trial import EVERY_SYSTEM, Trial

SYSTEMS = EVERY_SYSTEM
ROUNDS = {100: 7, 1000: 3}
SECONDS_EACH = 0.007
AIRFLOW_CAP_SECONDS = 60
DAG = """
with dag("source"):
    stamping("source", outlets=[Asset("bench://fan")])

for number in range({count}):
    with dag(f"woken_{{number}}", [Asset("bench://fan")]):
        stamping("woken")
"""


def measure(trial: Trial) -> Iterator[Figure]:
    sizes = {trial.size(count, least=2): rounds for count, rounds in ROUNDS.items()}
    for count in list(sizes)[:1] if trial.on_airflow else sizes:
        yield _fan_out(trial, count, trial.rounds(sizes[count]))


def _fan_out(trial: Trial, count: int, rounds: int) -> Figure:
    name, seconds = f"fan-out: until the last of {count:,} DAGs starts", []
    cap = AIRFLOW_CAP_SECONDS if trial.on_airflow else PATIENCE_SECONDS
    project = trial.project()
    project.write("fan.py", PRELUDE + DAG.format(count=count))
    target = Target(round(count * SECONDS_EACH, 3))
    with project.running():
        for _ in range(rounds):
            project.wait_until_quiet()
            project.trigger("source")
            project.wait_for(lambda: project.count_stamps() > 0, "the source")
            all_started = project.wait_at_most(cap, lambda: project.count_stamps() > count)
            source, *woken = project.take_spans()
            if not all_started:
                note = f"{len(woken)} had started"
                return Figure(name, cap, "s", targets=(target,), capped=True, note=note)
            seconds.append(woken[-1].began - source.ended)
        note = "" if trial.on_airflow else project.memory_note()
    return timing(name, seconds, target, unit="s", note=note)
