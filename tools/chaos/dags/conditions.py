"""Two DAGs on the same two assets, so that each of their events has two deliveries."""

from witness import PERSISTENT, testify

from headwater import DAG, Asset, When, task

left, right = Asset("chaos://left", external=True), Asset("chaos://right", external=True)

for name, condition in {"both": left & right, "either": left | right}.items():
    with DAG(
        name, schedule=When(condition, batch=True), max_active_runs=2, default_args=PERSISTENT
    ):

        @task
        def take(**context):
            testify(context, seconds=0.4)

        take()
