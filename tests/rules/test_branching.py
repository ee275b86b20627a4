from headwater.model.definitions import FixedWidth, GroupDefinition
from tests.support.playing import Play, step


def fork():
    return Play(
        step("pick"),
        step("left", "pick"),
        step("right", "pick", "all_done"),
        step("join", "left right", "none_failed_min_one_success"),
    )


def test_the_branch_not_taken_is_skipped_whatever_its_rule():
    play = fork().end("pick", skips=("right",)).end("left")
    assert (play.having("skipped"), play.having("scheduled")) == ("right", "join")
    assert play["right"].reason == "task 'pick' chose to skip it"


def test_a_cleared_child_is_skipped_again():
    play = fork().end("pick", skips=("right",)).clear("right")
    assert play["right"].state == "skipped"


def test_a_cleared_branch_chooses_afresh():
    play = fork().end("pick", skips=("right",)).end("left join").clear("pick", downstream=True)
    play.end("pick", skips=("left",))
    assert (play.having("skipped"), play.having("scheduled")) == ("left", "right")


def test_a_failed_branch_skips_nothing():
    play = fork().end("pick", "failed", skips=("right",))
    assert play["right"].state == "scheduled"


def test_a_short_circuit_reaches_past_its_children():
    play = Play(step("stop"), step("a", "stop"), step("b", "a", "all_done"))
    assert play.end("stop", skips=("a", "b")).having("skipped") == "a b"


def test_a_choice_overrules_an_earlier_upstream_failure():
    play = Play(step("pick"), step("other"), step("child", "pick other")).end("other", "failed")
    assert play["child"].state == "upstream_failed"
    play.end("pick", skips=("child",))
    assert (play["child"].state, play.state) == ("skipped", "success")


def test_a_choice_stops_a_task_that_waits_for_a_slot_but_not_one_that_runs():
    play = Play(step("pick"), step("a", "pick", "always"), step("b", "pick", "always"))
    play.set("b", "running").end("pick", skips=("a", "b"))
    assert (play["a"].state, play["b"].state) == ("skipped", "running")


def test_in_a_mapped_group_each_item_takes_its_own_branch():
    play = Play(
        step("pick", group_id="g"),
        step("left", "pick", group_id="g"),
        step("right", "pick", group_id="g"),
        step("after", "right", "all_done", group_id="g"),
        groups=(GroupDefinition("g", width=FixedWidth(2)),),
    )
    play.end("pick[0]", skips=("left",)).end("pick[1]", skips=("right", "after"))
    assert play.having("skipped") == "after[1] left[0] right[1]"
    assert play.having("scheduled") == "left[1] right[0]"


def test_a_mapped_branch_does_not_speak_for_an_unmapped_task():
    play = Play(step("pick", width=FixedWidth(1)), step("child", "pick"))
    assert play.end("pick[0]", skips=("child",))["child"].state == "scheduled"
