import pytest

from headwater import DAG, BaseOperator, TaskGroup
from headwater.sdk.gaps import UnsupportedError


@pytest.fixture
def dag():
    with DAG("d") as made:
        with TaskGroup("g"):
            a = BaseOperator(task_id="a")
        b, c, side = (BaseOperator(task_id=name) for name in ("b", "c", "side"))
        a >> b >> c << side
    return made


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ((["b"],), ["g.a", "b"]),
        (("^b$", True, False), ["b", "c"]),
        ((["c"], False, False, True), ["b", "c", "side"]),
    ],
)
def test_which_tasks_are_kept(dag, arguments, kept):
    assert dag.partial_subset(*arguments).task_ids == kept


def test_edges_and_empty_groups_go_from_the_copy_alone(dag):
    part = dag.partial_subset(["b"], include_upstream=False)
    assert part.roots == part.leaves == [part.get_task("b")]
    assert not part.has_task_group("g")
    assert dag.get_task("b").upstream_task_ids == {"g.a"}


def test_a_subset_is_not_tested_as_if_it_were_whole(dag):
    with pytest.raises(UnsupportedError, match="partial_subset"):
        dag.partial_subset(["b"]).test()
