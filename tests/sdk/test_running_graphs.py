"""The values that tasks get in a real run. Unless a test says otherwise, Airflow's are the same."""

import json

import pytest

from tests.support.project import task_states

PRELUDE = """
import json, os
from airflow.sdk import (
    DAG, BaseOperator, LoopDecision, Param, dag, get_current_context, setup, task, task_group,
    teardown,
)
from airflow.sdk.exceptions import AirflowSkipException
from airflow.providers.standard.operators.bash import BashOperator

def note(value):
    ti = get_current_context()["ti"]
    with open(f"{os.environ['OUT']}/{ti.task_id} {ti.map_index + 1:03}", "a") as file:
        print(json.dumps(value), file=file)

@task
def give(value):
    return value

@task
def see(x=None, y=None):
    note(x if y is None else [x, y])
    return x

@task
def gather(values):
    note(list(values))

def named(decorated, task_id, **kwargs):
    return decorated.override(task_id=task_id, **kwargs)
"""

TASKFLOW = """
class Greet(BaseOperator):
    template_fields = ("name",)

    def __init__(self, *, name, greeting, **kwargs):
        super().__init__(**kwargs)
        self.name, self.greeting = name, greeting

    def execute(self, context):
        note(f"{self.greeting} {self.name}")

@dag(default_args={"greeting": "hello"}, params={"size": Param(1, type="integer")})
def flow(day="monday"):
    @task
    def split() -> dict[str, int]:
        return {"a": 1, "b": 2}

    @task
    def by_name(greeting, params, *, ti):
        note([greeting, params["size"], ti.task_id])

    @task
    async def waits():
        return "awaited"

    @task.skip_if(lambda context: context["params"]["size"] == 3)
    @task
    def unless():
        pass

    @task.run_if(lambda context: context["params"]["size"] == 3)
    @task
    def only_if():
        pass

    parts = split()
    named(see, "keys")(parts["b"], parts)
    named(see, "absent")(parts["c"])
    parts >> named(see, "in_text")(f"a is {parts['a']}")
    named(see, "param")(day)
    named(see, "async")(waits())
    named(see, "undefined_key")(give(1)["nope"])
    Greet(task_id="own", name=named(give, "name")("you"))
    by_name(), unless(), only_if()

flow()
"""

MAPPING = """
def drop_two(item):
    if item == 2:
        raise AirflowSkipException
    return item * 10

@task
def template_text():
    return ["{" + "{ run_id }}"]

@task
def odd_only(x):
    return x if x % 2 else None

@task_group
def branch(item, suffix="!"):
    named(see, "second")(named(give, "first")(item), suffix)

with DAG("mapping"):
    numbers, letters = named(give, "numbers")([1, 2, 3]), named(give, "letters")(["a", "b"])
    named(see, "product").expand(x=letters, y=[1, 2])
    named(see, "pairs").expand(x=named(give, "table")({"k": 1, "l": 2}))
    named(see, "mapped").expand(x=numbers.map(drop_two))
    named(see, "zipped").expand(x=numbers.zip(letters))
    named(see, "filled").expand(x=numbers.zip(letters, fillvalue="-"))
    named(see, "joined").expand(x=letters.concat(numbers))
    named(see, "rows").partial(y="shared").expand_kwargs([{"x": 1}, {"x": letters}])
    named(see, "clash").partial(x=0).expand_kwargs([{"x": 1}])
    named(see, "listed").expand(x=["{{ dag.dag_id }}", letters])
    named(see, "data").expand(x=template_text())
    named(see, "nothing").expand(x=[])
    odd = odd_only.expand(x=numbers)
    named(see, "again").expand(x=odd)
    named(gather, "odd")(odd)
    shell = BashOperator.partial(task_id="shell", env={"P": "{{ dag.dag_id }}"}).expand(
        bash_command=letters.map(lambda letter: f"echo $P-{letter}")
    )
    named(gather, "echoed")(shell.output)
    branch.partial(suffix="?").expand(item=letters) >> named(gather, "all")(
        numbers.operator.dag.get_task("branch.first").output
    )
"""

LOOPS = """
@task
def double(seed, *, loop):
    return (loop.previous or seed) * 2

@task
def current(value, *, loop):
    note([loop.index, value])
    return value

def big_enough(loop):
    return LoopDecision(loop.result >= 20, "the value")

outputs = {}

@task_group
def grow(seed):
    outputs["last"] = current(double(seed))

with DAG("loops"):
    seed = give(3)
    grow.partial(seed=seed).loop(max_iterations=5, until=big_enough)
    gather(outputs["last"])
    grow.override(group_id="fixed").partial(seed=1).loop(max_iterations=2)
    grow.override(group_id="short").partial(seed=1).loop(max_iterations=2, until=big_enough)
"""

CLEANING = """
@setup
def create():
    return "cluster"

@teardown
def destroy(name):
    note(name)

@task
def crash():
    raise ValueError

with DAG("cleaning"):
    name = create()
    with destroy(name):
        crash()
"""


@pytest.fixture
def seen(project):
    """What each task noted, by map index and then in time."""

    def read():
        values = {}
        for path in sorted(project.out.iterdir()):
            noted = map(json.loads, path.read_text().splitlines())
            values.setdefault(path.name.split()[0], []).extend(noted)
        return values

    return read


def unsuccessful(run):
    return {key: state for key, state in task_states(run).items() if state != "success"}


def test_taskflow_passes_values(project, seen):
    project.write("flow.py", PRELUDE + TASKFLOW)
    (run,) = project.run("flow", "--conf", '{"size": 3, "day": "friday"}', code=1)
    assert unsuccessful(run) == {"unless": "skipped", "undefined_key": "failed"}
    assert seen() == {
        "keys": [[2, {"a": 1, "b": 2}]],
        "absent": [None],
        "in_text": ["a is 1"],
        "param": ["friday"],
        "async": ["awaited"],
        "own": ["hello you"],
        "by_name": [["hello", 3, "by_name"]],
    }


def test_mapped_instances_get_their_items(project, seen):
    """Airflow fails the second instance of `rows`: it does not resolve an output in a dict."""
    project.write("mapping.py", PRELUDE + MAPPING)
    (run,) = project.run("mapping", code=1)
    assert unsuccessful(run) == {
        ("mapped", 1): "skipped",
        ("clash", 0): "failed",
        "nothing": "skipped",
    }
    assert seen() == {
        "product": [["a", 1], ["a", 2], ["b", 1], ["b", 2]],
        "pairs": [["k", 1], ["l", 2]],
        "mapped": [10, 30],
        "zipped": [[1, "a"], [2, "b"]],
        "filled": [[1, "a"], [2, "b"], [3, "-"]],
        "joined": ["a", "b", 1, 2, 3],
        "rows": [[1, "shared"], [["a", "b"], "shared"]],
        "listed": ["mapping", ["a", "b"]],
        "data": ["{{ run_id }}"],
        "again": [1, 3],
        "odd": [[1, 3]],
        "echoed": [["mapping-a", "mapping-b"]],
        "branch.second": [["a", "?"], ["b", "?"]],
        "all": [["a", "b"]],
    }


def test_a_loop_runs_until_its_gate_stops_it(project, seen):
    project.write("loops.py", PRELUDE + LOOPS)
    (run,) = project.run("loops", code=1)
    assert [task["task_id"] for task in run["tasks"] if task["state"] != "success"] == [
        "short.big_enough"
    ]
    assert seen() == {
        "grow.current": [[1, 6], [2, 12], [3, 24]],
        "gather": [[6, 12, 24]],
        "fixed.current": [[1, 2], [2, 4]],
        "short.current": [[1, 2], [2, 4]],
    }


def test_a_teardown_runs_after_a_failure_in_its_block(project, seen):
    project.write("cleaning.py", PRELUDE + CLEANING)
    (run,) = project.run("cleaning", code=1)
    assert unsuccessful(run) == {"crash": "failed"}
    assert seen() == {"destroy": ["cluster"]}


NESTED = """
@task_group
def inner(y, x):
    see(x, named(give, "own")(y))

@task_group
def outer(x):
    inner.partial(x=named(give, "shared")(x)).expand(y=[1, 2])

with DAG("nested"):
    outer.expand(x=["a", "b"])
"""


def test_nested_mapped_groups_give_every_combination(project, seen):
    """Airflow repeats some combinations and misses others."""
    project.write("nested.py", PRELUDE + NESTED)
    project.run("nested")
    assert seen() == {"outer.inner.see": [["a", 1], ["a", 2], ["b", 1], ["b", 2]]}


OLD_SPELLINGS = """
from datetime import datetime
from airflow import DAG
from airflow.decorators import task, task_group
from airflow.utils.task_group import TaskGroup

@task
def ask(dag, run_id):
    mine = dag.get_dagrun(run_id=run_id)
    latest = dag.get_last_dagrun(include_externally_triggered=True)
    assert mine == latest and dag.get_active_runs() == [mine.logical_date]
    assert dag.get_latest_execution_date() == mine.logical_date
    assert dag.get_last_dagrun() is None and dag.get_is_paused() is False

@task
def reset(dag):
    dag.clear()

@task_group
def part():
    ask()

with DAG("old", schedule_interval=None, start_date=datetime(2024, 1, 1), tags=["a"]) as old:
    old.tags.append("b")
    part() >> reset()
    with TaskGroup("outer"):
        part()
"""


def test_an_airflow_2_file_has_its_own_ids_and_can_ask_about_its_runs(project):
    project.write("old.py", OLD_SPELLINGS)
    (run,) = project.run("old", code=1)
    assert task_states(run) == {
        "part.ask": "success",
        "outer.part__1.ask": "success",
        "reset": "failed",
    }
