import typing

import pytest

from headwater import DAG, task, task_group
from headwater.model.limits import MAX_MAPPED_WIDTH
from headwater.sdk.operators.bash import BashOperator


@pytest.fixture(autouse=True)
def dag():
    with DAG("d", default_args={"region": "eu"}) as made:
        yield made


@task
def add(x, y=0):
    """Adds."""
    return x + y


class Row(typing.TypedDict):
    name: str


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (dict, True),
        (dict[str, int], True),
        (typing.Mapping[str, int], True),
        (Row, True),
        ("dict[str, int | None]", True),
        ("typing.Dict[str, int]", True),
        ("dict[str, int] | None", False),
        (dict | None, False),
        (list[dict], False),
        ("Unknown", False),
    ],
)
def test_a_returned_mapping_means_multiple_outputs(annotation, expected):
    def function():
        return {}

    function.__annotations__["return"] = annotation
    assert task(function)().operator.multiple_outputs is expected
    assert task(multiple_outputs=False)(function)().operator.multiple_outputs is False


def test_override_leaves_the_original_as_it_was():
    changed = add.override(task_id="other", retries=3)(1).operator
    original = add(1).operator
    assert (changed.task_id, changed.retries, changed.doc_md) == ("other", 3, "Adds.")
    assert (original.task_id, original.retries) == ("add", 0)
    assert add.function(1, 2) == 3


def test_default_args_and_the_context_fill_parameters():
    @task
    def load(table, region, ds, *, ti):
        return table

    assert load("t").operator.op_kwargs == {"region": "eu"}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: add(), "called without 'x'"),
        (lambda: add(1, z=2), "unexpected keyword argument 'z'"),
        (lambda: list(add(1)), "cannot be looped over"),
        (lambda: add(1)[0], "indexed by XCom key"),
        (lambda: task("name"), "keyword arguments only"),
        (lambda: add.override(retrys=1).expand(x=[1]), "Did you mean 'retries'"),
        (lambda: add.expand(), "nothing to expand over"),
        (lambda: add.expand(z=[1]), "has no argument 'z'"),
        (lambda: add.expand(x="abc"), "cannot expand 'x' over a str"),
        (lambda: add.partial(x=1).expand(x=[1]), "already has 'x'"),
        (lambda: add.expand(x=add(1)["key"]), "only a whole return value"),
        (lambda: add.expand(x=range(MAX_MAPPED_WIDTH), y=[1, 2]), "the limit is 10,000"),
        (lambda: add.expand_kwargs([1]), "list of dicts"),
        (lambda: add(1).map(add), "plain function"),
        (lambda: BashOperator.partial(task_id="b", comand="x"), "has no argument 'comand'"),
        (
            lambda: task_group(group_id="g")(lambda x: add.expand(x=[1])).expand(x=[1]),
            "mapped inside the mapped group",
        ),
    ],
)
def test_a_mistake_is_refused_when_the_file_loads(mistake, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        mistake()
