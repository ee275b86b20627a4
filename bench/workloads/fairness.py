"""A line of ten tasks, while a DAG of higher priority has 2,000 tasks that want every slot."""

from collections.abc import Iterator
from itertools import pairwise

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.trial import HEADWATERS, Trial

SYSTEMS = HEADWATERS
BUSY_TASKS, BUSY_SECONDS, LENGTH = 2000, 0.5, 10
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
    project, count = trial.project(), trial.size(BUSY_TASKS, least=64)
    project.write("both.py", PRELUDE + DAG.format(count=count, seconds=BUSY_SECONDS, length=LENGTH))

    def stamped(prefix: str) -> int:
        return sum(words[0].startswith(prefix) for words in project.stamps())

    with project.running():
        project.trigger("busy")
        project.wait_for(lambda: stamped("busy") > 0, "the busy DAG")
        project.trigger("small")
        project.wait_for(lambda: stamped("small") >= LENGTH, "the small DAG")
        left = count - stamped("busy")
    small = [span for span in project.take_spans() if span.label.startswith("small")]
    waits = [after.began - before.ended for before, after in pairwise(small)]
    yield timing("fairness: the small DAG's waits for a slot", waits, Target(BUSY_SECONDS * 1000))
    yield Figure("fairness: busy tasks left when it was done", left, "tasks")
