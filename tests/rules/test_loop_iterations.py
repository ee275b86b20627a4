from headwater.model.definitions import GroupDefinition, Loop, ResultWidth
from tests.support.playing import Play, step

LOOP = (GroupDefinition("loop", loop=Loop(3, "gate")),)


def looped():
    return Play(
        step("before"),
        step("body", "before", group_id="loop"),
        step("gate", "body", group_id="loop"),
        step("after", "gate"),
        groups=LOOP,
    ).end("before")


def again(play, iteration):
    return play.end(f"body#{iteration}").end(f"gate#{iteration}", loops_again=True)


def test_the_gate_starts_the_next_iteration_and_the_outside_waits_for_the_last():
    play = again(looped(), 1)
    assert (play.having("scheduled"), play.having("none")) == ("body#2", "after gate#2")
    assert play.end("body#2 gate#2").having("scheduled") == "after"
    assert play.end("after").state == "success"


def test_a_loop_stops_at_its_limit():
    assert again(again(again(looped(), 1), 2), 3).having("scheduled") == "after"


def test_a_failure_ends_the_loop():
    play = again(looped(), 1).end("body#2", "failed")
    assert (play.having("upstream_failed"), play.state) == ("after gate#2", "failed")


def test_each_iteration_has_its_own_width_and_branches():
    play = Play(
        step("items", group_id="loop"),
        step("each", "items", width=ResultWidth("items"), group_id="loop"),
        step("gate", "each", "none_failed", group_id="loop"),
        groups=LOOP,
    )
    play.end("items#1", result_length=1, skips=("each",)).end("gate#1", loops_again=True)
    play.end("items#2", result_length=2)
    assert (play.having("skipped"), play.having("scheduled")) == ("each#1", "each[0]#2 each[1]#2")


def test_cleared_iterations_run_again_only_as_far_as_the_gate_asks():
    play = again(again(looped(), 1), 2).end("body#3 gate#3 after")
    play.clear("body", iterations=(1,), downstream=True)
    assert play.having("scheduled") == "body#1"
    assert play.why("body#2").text == "it waits for 'gate' to go on from iteration 1"
    again(play, 1).end("body#2 gate#2")
    assert (play.having("removed"), play.having("scheduled")) == ("body#3 gate#3", "after")


def test_a_failure_in_a_cleared_iteration_removes_the_later_ones():
    play = again(looped(), 1).clear("body", iterations=(1,), downstream=True)
    play.end("body#1", "failed")
    assert (play.having("removed"), play.state) == ("body#2 gate#2", "failed")
