"""Events that tasks make: a key goes through two tasks and an asset, to a second DAG."""

from witness import PERSISTENT, testify

from headwater import DAG, Asset, Metadata, When, task

head, middle = Asset("chaos://head", external=True), Asset("chaos://middle")

with DAG("first_hop", schedule=When(head, batch=False), default_args=PERSISTENT):

    @task
    def read(**context):
        return testify(context)[0]

    @task(outlets=[middle])
    def take(key, **context):
        testify(context, seconds=0.1)
        try_number = context["ti"].try_number
        yield Metadata(middle, {"key": key, "made_by_try": try_number})
        if key.endswith("0") and try_number == 1:
            raise RuntimeError("This try fails on purpose, and must leave no event.")

    take(read())

with DAG(
    "second_hop", schedule=When(middle, batch=True), max_active_runs=2, default_args=PERSISTENT
):

    @task(task_id="take")
    def take_all(**context):
        testify(context, seconds=0.3)

    take_all()
