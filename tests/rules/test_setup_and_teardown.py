import pytest

from tests.support.playing import Play, setup, step, teardown


def cluster(**teardown_fields):
    return Play(
        setup("up"),
        step("a", "up"),
        step("b", "a", "all_done"),
        teardown("down", "up b", **teardown_fields),
    )


def test_a_teardown_runs_after_failed_work_and_does_not_hide_the_failure():
    play = cluster().end("up a").end("b", "failed").end("down")
    assert (play.state, play.reason) == ("failed", "task 'b' failed")


@pytest.mark.parametrize(("counts", "state"), [(False, "success"), (True, "failed")])
def test_a_failed_teardown_fails_the_run_only_if_it_asks_to(counts, state):
    play = cluster(on_failure_fail_dagrun=counts).end("up a b").end("down", "failed")
    assert play.state == state


@pytest.mark.parametrize(("state", "rest"), [("failed", "upstream_failed"), ("skipped", "skipped")])
def test_without_its_setup_nothing_runs_whatever_its_rule(state, rest):
    play = cluster().end("up", state)
    assert play.having(rest).startswith("a b down")
    assert play["b"].reason == f"it needs setup 'up' ({state})"


def test_one_successful_setup_is_enough_for_a_teardown():
    play = Play(setup("x"), setup("y"), step("a", "x y"), teardown("down", "x y a"))
    assert play.end("x", "failed").end("y").having("scheduled") == "down"


def test_a_task_waits_for_an_indirect_setup():
    play = Play(setup("up"), step("a", "up"), step("other"), step("b", "a other", "one_success"))
    assert play.end("other").why("b").text == "it waits for setup 'up' (waiting for a slot)"


def test_a_task_after_the_teardown_does_not_need_the_setup():
    play = Play(
        setup("up"), step("a", "up"), teardown("down", "up a"), step("b", "down", "all_done")
    )
    assert play.end("up", "failed").having("scheduled") == "b"


def test_a_teardown_waits_for_all_the_work_since_its_setup():
    play = Play(
        setup("up"),
        step("slow", "up"),
        step("quick", "up"),
        step("join", "slow quick"),
        teardown("down", "up join"),
    )
    play.end("up").end("quick", "failed")
    assert play.why("down").code == "teardown_scope"
    assert play.end("slow").having("scheduled") == "down"


def test_a_dag_of_teardowns_alone_is_judged_by_them():
    assert Play(teardown("down", "")).end("down", "failed").state == "failed"
