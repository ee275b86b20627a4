"""Where random DAGs end differently on Airflow 2.11.2. Every dialect follows 3.4 here."""

import pytest

from headwater.model.definitions import GroupDefinition, ResultWidth
from tests.support.playing import Play, step


def grouped(rule):
    return Play(
        step("items"),
        step("a", "items", group_id="g"),
        step("b", "a", rule, group_id="g"),
        groups=(GroupDefinition("g", width=ResultWidth("items")),),
    ).end("items", result_length=2)


@pytest.mark.parametrize("state", ["success", "failed"])
def test_a_branch_does_not_rewrite_a_task_that_has_already_run(state):
    play = Play(step("pick"), step("eager", "pick", "always")).end("eager", state)
    assert play.end("pick", skips=("eager",))["eager"].state == state


@pytest.mark.parametrize(
    ("rule", "state", "becomes"),
    [
        ("one_done", "skipped", "skipped"),
        ("one_success", "skipped", "skipped"),
        ("one_success", "failed", "upstream_failed"),
    ],
)
def test_one_items_success_does_not_start_another_items_task(rule, state, becomes):
    play = grouped(rule).end("a[0]")
    assert play.having("scheduled") == "a[1] b[0]"
    assert play.end("a[1]", state)["b[1]"].state == becomes


def test_min_one_success_in_a_group_is_not_skipped_before_its_upstream_has_run():
    play = grouped("none_failed_min_one_success")
    assert play.having("none") == "b[0] b[1]"
    assert play.end("a[0] a[1]").having("scheduled") == "b[0] b[1]"
