"""Ten tasks in a line, while 2,000 of another DAG, with higher default weights, want every slot."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.project import WorkloadError
from bench.trial import HEADWATERS, Trial

SYSTEMS = HEADWATERS
BUSY_TASKS, BUSY_SECONDS, LENGTH = 2000, 0.5, 10
SLOTS = 32
LEAST_BUSY_TASKS = 1280
"""Twenty seconds of them. The trial ends with the small DAG, so more take no longer."""
DAG = """
from airflow.sdk import chain

with dag("busy", max_active_tasks=1000):
    work = PythonOperator.partial(task_id="work", python_callable=stamp)
    tail = [stamping(f"tail_{{step}}") for step in range(2 * {length})]
    chain(work.expand(op_args=[["busy", {seconds}]] * {count}), *tail)

with dag("small"):
    chain(*[stamping(f"small_{{step}}") for step in range({length})])
"""


def measure(trial: Trial) -> Iterator[Figure]:
    project, count = trial.project(), trial.size(BUSY_TASKS, least=LEAST_BUSY_TASKS)
    project.write("both.py", PRELUDE + DAG.format(count=count, seconds=BUSY_SECONDS, length=LENGTH))

    def stamped(prefix: str) -> int:
        return sum(words[0].startswith(prefix) for words in project.stamps())

    with project.running():
        project.trigger("busy")
        project.wait_for(lambda: stamped("busy") > 0, "the busy DAG")
        run = json.loads(project.command("dags", "trigger", "small", "--json"))
        project.wait_for(lambda: stamped("small") >= LENGTH, "the small DAG")
        left = count - stamped("busy")
    if left <= SLOTS:
        raise WorkloadError("The busy DAG ran out of tasks first, so nothing contended for slots.")
    small = [span for span in project.take_spans() if span.label.startswith("small")]
    waits = [after.began - before.ended for before, after in pairwise(small)]
    first = small[0].began - datetime.fromisoformat(run["run_after"]).timestamp()
    # At worst, every slot has just been taken.
    yield timing("fairness: the small DAG's first slot", [first], Target(BUSY_SECONDS * 1500))
    yield timing("fairness: the small DAG's later slots", waits, Target(BUSY_SECONDS * 1000))
    yield Figure("fairness: busy tasks left when it was done", left, "tasks")
