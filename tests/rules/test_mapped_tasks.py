import pytest

from headwater.model.definitions import (
    FixedWidth,
    GroupDefinition,
    ProductWidth,
    ResultWidth,
    Retries,
    SumWidth,
    ZipWidth,
)
from headwater.model.limits import MAX_MAPPED_WIDTH
from tests.support.playing import Play, step

ITEMS = ResultWidth("items")


def fan(rule="all_success"):
    each = step("each", "items", rule, width=ITEMS, retries=Retries(2))
    return Play(step("items"), each, step("total", "each"))


def grouped(rule="all_success"):
    return Play(
        step("items"),
        step("a", "items", group_id="g"),
        step("b", "a", rule, group_id="g"),
        step("total", "b"),
        groups=(GroupDefinition("g", width=ITEMS),),
    )


def test_a_fixed_list_is_expanded_from_the_start():
    play = Play(step("a"), step("each", "a", width=FixedWidth(2)))
    assert play.having("none") == "each[0] each[1]"


def test_the_placeholder_becomes_the_first_instance():
    play = fan()
    placeholder = play["each"].id
    play.end("items", result_length=3)
    assert play.having("scheduled") == "each[0] each[1] each[2]"
    assert play["each[0]"].id == placeholder
    assert play["each[2]"].max_tries == 2
    assert "'each' (2 waiting for a slot, 1 succeeded)" in play.end("each[1]").why("total").text
    assert play.end("each[0] each[2]").having("scheduled") == "total"


@pytest.mark.parametrize(
    ("width", "count"),
    [
        (ProductWidth((ITEMS, FixedWidth(2))), 6),
        (SumWidth((ITEMS, FixedWidth(2))), 5),
        (ZipWidth((ITEMS, FixedWidth(2))), 2),
        (ZipWidth((ITEMS, FixedWidth(2)), longest=True), 3),
    ],
)
def test_widths_combine(width, count):
    play = Play(step("items"), step("each", "items", width=width)).end("items", result_length=3)
    assert len(play.having("scheduled").split()) == count


@pytest.mark.parametrize(
    ("state", "length", "becomes", "words"),
    [
        ("success", 0, "skipped", "no items"),
        ("success", None, "upstream_failed", "left no result"),
        ("success", -1, "failed", "return a list or a dict"),
        ("success", MAX_MAPPED_WIDTH + 1, "failed", "10,001 instances, and the limit is 10,000"),
        ("failed", None, "upstream_failed", "'items' (failed)"),
        ("skipped", None, "skipped", "'items' (skipped)"),
    ],
)
def test_without_usable_input_even_all_done_does_not_expand(state, length, becomes, words):
    play = fan("all_done").end("items", state, result_length=length)
    assert play["each"].state == becomes
    assert words in play["each"].reason
    assert play.state != "running"


def test_a_fixed_list_past_the_limit_fails_without_being_expanded():
    play = Play(step("each", width=FixedWidth(MAX_MAPPED_WIDTH + 1)))
    assert play.states() == {"each": "failed"}


def test_the_widest_task_allowed_expands():
    play = fan().end("items", result_length=MAX_MAPPED_WIDTH)
    assert len(play.having("scheduled").split()) == MAX_MAPPED_WIDTH


def test_mapping_over_a_mapped_task_counts_its_results():
    play = Play(
        step("first", width=FixedWidth(4)),
        step("second", "first", "all_done", width=ResultWidth("first")),
    )
    play.end("first[0] first[3]", result_length=-1).end("first[1]", "failed").end("first[2]")
    assert play.having("scheduled") == "second[0] second[1]"


def test_a_rule_met_early_still_waits_for_the_input():
    play = Play(step("a"), step("items"), step("each", "a items", "one_success", width=ITEMS))
    assert play.end("a").why("each").code == "mapped_input"
    assert play.end("items", result_length=1).having("scheduled") == "each[0]"


def test_after_a_clear_the_task_takes_the_new_width():
    play = fan().end("items", result_length=3).end("each[0] each[1] each[2] total")
    play.clear("items", downstream=True).end("items", result_length=1)
    assert (play.having("scheduled"), play.having("removed")) == ("each[0]", "each[1] each[2]")
    assert play.end("each[0] total").state == "success"
    play.clear("items", downstream=True).end("items", result_length=4)
    assert play.having("scheduled") == "each[0] each[1] each[2] each[3]"


def test_after_a_clear_an_empty_input_removes_every_instance():
    play = fan().end("items", result_length=2).clear("items", downstream=True)
    play.end("items", result_length=0)
    assert (play.having("removed"), play.having("scheduled")) == ("each[0] each[1]", "total")


def test_a_cleared_placeholder_expands():
    play = fan().end("items", "failed").clear("items", downstream=True)
    assert play.end("items", result_length=2).having("scheduled") == "each[0] each[1]"


def test_a_group_runs_depth_first():
    play = grouped().end("items", result_length=3).end("a[1]").end("a[2]", "failed")
    assert play.having("scheduled") == "a[0] b[1]"
    assert play.having("upstream_failed") == "b[2] total"
    assert "'a' (waiting for a slot)" in play.why("b[0]").text


def test_a_group_over_nothing_is_skipped_whole():
    assert grouped("all_done").end("items", result_length=0).having("skipped") == "a b total"


def test_a_one_failed_task_in_a_group_expands_at_the_first_failure_and_runs_for_that_item():
    play = grouped("one_failed").end("items", result_length=3).end("a[0]")
    assert play["b"].state == "none"
    play.end("a[1]", "failed")
    assert [play[f"b[{n}]"].state for n in range(3)] == ["skipped", "scheduled", "none"]


def test_a_min_one_success_task_in_a_group_is_judged_item_by_item():
    play = grouped("none_failed_min_one_success").end("items", result_length=2)
    play.end("a[0]", "skipped").end("a[1]")
    assert (play["b[0]"].state, play["b[1]"].state) == ("skipped", "scheduled")


def test_a_task_can_be_mapped_over_the_results_of_a_group():
    play = Play(
        step("a", group_id="g"),
        step("b", "a", width=ResultWidth("a")),
        groups=(GroupDefinition("g", width=FixedWidth(2)),),
    )
    assert play.end("a[0] a[1]", result_length=-1).having("scheduled") == "b[0] b[1]"


def test_nested_groups_multiply_and_keep_to_their_outer_item():
    play = Play(
        step("a", group_id="outer"),
        step("b", "a", group_id="inner"),
        step("c", "b", group_id="outer"),
        groups=(
            GroupDefinition("outer", width=FixedWidth(2)),
            GroupDefinition("inner", "outer", width=FixedWidth(3)),
        ),
    )
    assert play.end("a[1]").having("scheduled") == "a[0] b[3] b[4] b[5]"
    assert play.end("b[3] b[4]").having("scheduled") == "a[0] b[5]"
    assert play.end("b[5]").having("scheduled") == "a[0] c[1]"
