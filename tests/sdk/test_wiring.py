"""Task ids and edges. Unless a test says otherwise, Airflow 2.11.2 and 3.4.0 give the same."""

import pytest

from headwater import DAG, Label, TaskGroup, chain, chain_linear, cross_downstream, task, task_group
from headwater.model.dialects import Dialect
from headwater.sdk.exceptions import DuplicateTaskIdFound
from headwater.sdk.operators.empty import EmptyOperator
from tests.support.graphs import described, edges, findings_of


@pytest.fixture
def dag():
    with DAG("wired", schedule=None) as made:
        yield made


def tasks(names):
    return [EmptyOperator(task_id=name) for name in names.split()]


@task
def step(x=None):
    return x


def test_shifts_work_in_both_directions_and_with_lists(dag):
    a, b, c, d, e = tasks("a b c d e")
    a >> [b, c] >> d
    [e] << d
    assert edges(dag) == {"a>b", "a>c", "b>d", "c>d", "d>e"}


def test_chain_pairs_neighbouring_lists(dag):
    a, b, c, d, e = tasks("a b c d e")
    chain(a, [b, c], [Label("x"), Label("y")], [d, e])
    assert edges(dag) == {"a>b", "a>c", "b>d", "c>e"}
    assert dag.get_edge_info("c", "e") == {"label": "y"}


def test_chain_linear_and_cross_downstream_join_each_to_all(dag):
    a, b, c, d, e = tasks("a b c d e")
    chain_linear([a, b], [c, d])
    cross_downstream([c, d], [e])
    assert edges(dag) == {"a>c", "a>d", "b>c", "b>d", "c>e", "d>e"}


def test_a_group_is_entered_at_its_roots_and_left_at_its_leaves(dag):
    first, last = tasks("first last")
    with TaskGroup("g") as group:
        a, b = tasks("a b")
        with TaskGroup("h", prefix_group_id=False):
            (c,) = tasks("c")
        a >> b
    first >> group >> last
    assert edges(dag) == {"first>g.a", "first>c", "g.a>g.b", "g.b>last", "c>last"}
    assert c.task_group.group_id == "g.h"


def test_a_group_wired_before_it_is_complete_has_the_edges_of_that_moment(dag):
    (first,) = tasks("first")
    with TaskGroup("g") as group:
        tasks("early")
        first >> group
        tasks("late")
    assert edges(dag) == {"first>g.early"}


def test_what_follows_a_group_does_not_wait_for_its_teardown(dag):
    with TaskGroup("g") as group:
        up, work, down = tasks("up work down")
        up >> work >> down.as_teardown(setups=up)
    group >> tasks("next")
    assert edges(dag) == {"g.up>g.work", "g.work>g.down", "g.up>g.down", "g.work>next"}


def test_a_labelled_edge_out_of_a_group_starts_at_its_leaves(dag):
    with TaskGroup("g"):
        a, b = tasks("a b")
        a >> b
    a >> Label("out") >> tasks("c")
    assert edges(dag) == {"g.a>g.b", "g.b>c"}


def test_outputs_make_edges_at_any_depth_and_repeats_are_numbered(dag):
    first = step()
    step({"nested": [first]})
    step.override(task_id="step__7")(first["key"])
    step()
    assert dag.task_ids == ["step", "step__1", "step__7", "step__8"]
    assert edges(dag) == {"step>step__1", "step>step__7"}


def test_a_group_function_stands_for_what_it_returns(dag):
    @task_group
    def inner(x):
        step()
        return step(x)

    inner(inner(1)) >> tasks("end")
    assert edges(dag) == {"inner.step__1>inner__1.step__1", "inner__1.step__1>end"}


def test_the_roots_of_a_mapped_group_wait_for_what_it_maps_over(dag):
    @task_group
    def each(x):
        tasks("idle")[0] >> step(x)

    each.expand(x=step())
    assert edges(dag) == {"step>each.idle", "step>each.step", "each.idle>each.step"}


def test_a_block_puts_its_tasks_between_setup_and_teardown(dag):
    up, down, inner_up, inner_down = tasks("up down inner_up inner_down")
    with down.as_teardown(setups=up):
        tasks("a")[0] >> tasks("b")
        with inner_down.as_teardown(setups=inner_up):
            tasks("c")
    assert edges(dag) == {
        *("up>down", "up>a", "a>b", "b>down", "up>inner_up", "inner_down>down"),
        *("inner_up>inner_down", "inner_up>c", "c>inner_down"),
    }


def test_a_block_leaves_out_a_mapped_task_and_says_so(dag):
    up, down = tasks("up down")
    with down.as_teardown(setups=up) as block:
        step.expand(x=[1])
        block.add_task(step.override(task_id="added").expand(x=[1]))
    assert edges(dag) == {"up>down", "up>added", "added>down"}
    (finding,) = findings_of(dag)
    assert finding.code == "outside-setup-block"
    assert "'step'" in finding.message


def test_a_task_without_a_dag_joins_the_one_that_it_is_wired_to():
    dag = DAG("loose", schedule=None)
    EmptyOperator(task_id="a", dag=dag) >> EmptyOperator(task_id="b")
    assert edges(dag) == {"a>b"}


@pytest.mark.parametrize(("dialect", "expected"), [(Dialect.V2, set()), (Dialect.V3_4, {"a>b"})])
def test_only_airflow_3_passes_an_edge_through_an_empty_group(dag, dialect, expected):
    dag.dialect = dialect
    a, b = tasks("a b")
    a >> TaskGroup("empty") >> b
    assert edges(dag) == expected


@pytest.mark.parametrize(
    ("dialect", "expected"), [(Dialect.V2, "outer.part__1.step"), (Dialect.V3_4, "outer.part.step")]
)
def test_airflow_2_numbers_a_nested_group_named_like_a_top_one(dag, dialect, expected):
    dag.dialect = dialect

    @task_group
    def part():
        step()

    part()
    with TaskGroup("outer"):
        part()
    assert dag.task_ids == ["part.step", expected]


def test_edges_that_leave_a_loop_start_at_its_gate(dag):
    """Loops are new in Airflow 3.4."""
    (early,) = tasks("early")
    results = []

    @task_group
    def body():
        results.append(step())
        results[0] >> early

    def enough(loop):
        return True

    body.loop(max_iterations=3, until=enough) >> tasks("after")
    step(results[0])
    assert edges(dag) == {
        *("body.step>body.enough", "body.enough>early", "body.enough>after", "body.enough>step")
    }
    assert described(dag).groups[0].loop.gate_task_id == "body.enough"


def test_mistakes_name_their_cause(dag):
    a, b = tasks("a b")
    with pytest.raises(DuplicateTaskIdFound, match="already has a task or group 'a'"):
        tasks("a")
    with pytest.raises(DuplicateTaskIdFound, match="already has a task or group 'b'"):
        TaskGroup("b")
    with pytest.raises(TypeError, match="Call it first"):
        a >> step
    with pytest.raises(ValueError, match="chain_linear"):
        chain([a], [a, b])
    with pytest.raises(RuntimeError, match="cannot join two DAGs"):
        a >> EmptyOperator(task_id="far", dag=DAG("other"))
    with pytest.raises(ValueError, match="only setup tasks or only teardown"), a:
        pass
    with pytest.raises(ValueError, match="ends in 2 tasks"):
        task_group(group_id="two")(lambda: tasks("x y")).loop(max_iterations=2)
