"""One run for each event, and one run for all that have come."""

from witness import PERSISTENT, testify

from headwater import DAG, Asset, When, task

single, bulk = Asset("chaos://single", external=True), Asset("chaos://bulk", external=True)

with DAG("each", schedule=When(single, batch=False), default_args=PERSISTENT):

    @task
    def take(**context):
        testify(context, seconds=0.1)

    take()

with DAG("batch", schedule=When(bulk, batch=True), max_active_runs=1, default_args=PERSISTENT):

    @task(task_id="take")
    def take_all(**context):
        testify(context, seconds=0.7, daemon=True)

    take_all()
