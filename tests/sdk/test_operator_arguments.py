import copy
from datetime import UTC, datetime, timedelta

import pytest

from headwater import DAG, Asset, BaseOperator, TaskGroup, task
from headwater.sdk.operators.bash import BashOperator
from tests.support.graphs import airflow_config, edges, tasks_of


class Upload(BaseOperator):
    template_fields = ("path",)

    def __init__(self, *, path, bucket="own", retries=7, **kwargs):
        super().__init__(retries=retries, **kwargs)
        self.path = path
        self.bucket = bucket


class Zipping:
    def __init__(self, level=1, **kwargs):
        super().__init__(**kwargs)
        self.level = level


class ZippedUpload(Zipping, Upload):
    pass


def test_default_args_reach_every_init_that_names_them():
    defaults = {"path": "p", "bucket": "b", "level": 9, "owner": "ops", "unrelated": 1}
    with DAG("d", default_args=defaults):
        upload = ZippedUpload(task_id="t")
    assert (upload.path, upload.bucket, upload.level, upload.owner) == ("p", "b", 9, "ops")
    assert upload.retries == 7


def test_the_nearest_default_wins():
    with (
        DAG("d", default_args={"path": "dag", "bucket": "dag", "owner": "dag", "retries": 1}),
        TaskGroup("outer", default_args={"bucket": "outer", "owner": "outer", "retries": 2}),
        TaskGroup("inner", default_args={"owner": "inner", "retries": 3}),
    ):
        upload = Upload(task_id="t", default_args={"retries": 4})
        explicit = Upload(task_id="u", retries=5)
    assert (upload.path, upload.bucket, upload.owner) == ("dag", "outer", "inner")
    assert (upload.retries, explicit.retries) == (4, 5)


def test_the_airflow_configuration_gives_the_last_defaults():
    core = {
        "default_task_retries": "3",
        "default_task_retry_delay": "7",
        "default_task_execution_timeout": "60",
        "default_timezone": "Europe/Paris",
    }
    with airflow_config(core=core, operators={"default_owner": "team"}):
        made = BaseOperator(task_id="t", start_date=datetime(2024, 1, 1))
    assert (made.retries, made.retry_delay, made.owner) == (3, timedelta(seconds=7), "team")
    assert made.execution_timeout == timedelta(minutes=1)
    assert made.start_date == datetime(2023, 12, 31, 23, tzinfo=UTC)


def test_an_output_put_in_a_template_field_later_makes_an_edge():
    with DAG("d") as dag:
        first, second = Upload(task_id="first", path=""), Upload(task_id="second", path="")
        second.bucket = first.output
        assert edges(dag) == set()
        second.path = [first.output]
    assert edges(dag) == {"first>second"}


def test_single_values_and_old_spellings_are_normalised():
    asset = Asset("s3://b/k")
    made = BaseOperator(
        task_id="t",
        outlets=asset,
        on_failure_callback=print,
        retry_delay=30,
        retries="2",
        task_concurrency=4,
        trigger_rule="none_failed_or_skipped",
    )
    made.on_retry_callback = print
    assert made.outlets == [asset]
    assert made.on_failure_callback == made.on_retry_callback == [print]
    assert (made.retry_delay, made.retries) == (timedelta(seconds=30), 2)
    assert made.max_active_tis_per_dag == 4
    assert made.trigger_rule == "none_failed_min_one_success"


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"retrys": 1}, "has no argument 'retrys'. Did you mean 'retries'"),
        ({"trigger_rule": "sometimes"}, "trigger_rule='sometimes': use one of all_success"),
        ({"pool_slots": 0}, "pool_slots=0: use 1 or more"),
        ({"execution_timeout": 5}, "execution_timeout=5: use a timedelta"),
        ({"retries": "many"}, "retries='many': use a whole number"),
        ({"task_id": "a b"}, "'a b' cannot be a task id"),
        ({"task_id": "a\n"}, "cannot be a task id"),
        ({"task_id": "x" * 251}, "at most 250"),
        ({"dag": print}, "which is not a DAG"),
    ],
)
def test_a_bad_argument_is_named(kwargs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Upload(**{"task_id": "t", "path": "p"} | kwargs)


def test_a_missing_argument_is_named():
    with pytest.raises(TypeError, match=r"Upload \(task 't'\) needs 'path'"):
        Upload(task_id="t")


def test_the_value_of_an_unknown_argument_is_not_shown():
    with pytest.raises(TypeError) as raised:
        Upload(task_id="t", path="p", password="hunter2")
    assert "hunter2" not in str(raised.value)


def test_a_mapped_task_has_its_class_s_defaults_and_its_shared_arguments():
    with DAG("d", default_args={"pool": "small"}) as dag:
        mapped = Upload.partial(task_id="t", bucket="b").expand(path=["x"])
    definition = tasks_of(dag)["t"]
    assert (definition.retries.count, definition.pool) == (7, "small")
    assert (definition.operator, mapped.bucket) == ("Upload", "b")


def test_a_copied_dag_is_independent():
    with DAG("d") as dag:
        BashOperator(task_id="a", bash_command=task(lambda: 1, task_id="source")())
    twin = copy.deepcopy(dag)
    twin.get_task("a") >> BaseOperator(task_id="b")
    assert edges(twin) == {"source>a", "a>b"}
    assert edges(dag) == {"source>a"}
