import pytest

from tests.support.playing import Play, step

STATES = {
    "S": "success",
    "F": "failed",
    "U": "upstream_failed",
    "K": "skipped",
    "R": "running",
}
VERDICTS = {"go": "scheduled", "..": "none", "sk": "skipped", "uf": "upstream_failed"}
PAIRS = "SS SF SU SK SR FF FU FK FR UU UK UR KK KR RR"
TABLE = {
    "all_success": "go uf uf sk .. uf uf uf uf uf uf uf sk sk ..",
    "all_failed": "sk sk sk sk sk go go sk .. go sk .. sk sk ..",
    "all_done": "go go go go .. go go go .. go go .. go .. ..",
    "all_done_setup_success": "go go go go .. go go go .. go go .. go .. ..",
    "all_done_min_one_success": "go go go sk .. uf uf sk .. uf sk .. sk sk ..",
    "all_skipped": "sk sk sk sk sk sk sk sk sk sk sk sk go .. ..",
    "one_success": "go go go go go uf uf uf .. uf uf .. sk .. ..",
    "one_failed": "sk go go sk .. go go go go go go go sk .. ..",
    "one_done": "go go go go go go go go go sk sk .. sk .. ..",
    "none_failed": "go uf uf go .. uf uf uf uf uf uf uf go .. ..",
    "none_failed_min_one_success": "go uf uf go .. uf uf uf uf uf uf uf sk .. ..",
    "none_skipped": "go go go sk .. go go sk .. go sk .. sk sk ..",
    "always": "go go go go go go go go go go go go go go go",
}


@pytest.mark.parametrize("rule", TABLE)
def test_a_rule_over_every_pair_of_upstream_states(rule):
    found = []
    for first, second in PAIRS.split():
        play = Play(step("a"), step("b"), step("c", "a b", rule))
        play.set("a", STATES[first]).set("b", STATES[second]).advance()
        found.append(play["c"].state)
    assert found == [VERDICTS[verdict] for verdict in TABLE[rule].split()]


@pytest.mark.parametrize("rule", TABLE)
def test_a_task_with_nothing_upstream_starts_whatever_its_rule(rule):
    assert Play(step("a", rule=rule)).having("scheduled") == "a"


def test_a_failure_reaches_the_end_of_a_long_chain_in_one_call():
    chain = [step("t0"), *(step(f"t{n}", f"t{n - 1}") for n in range(1, 2000))]
    play = Play(*chain).end("t0", "failed")
    assert play["t1999"].state == "upstream_failed"
    assert (play.state, play.reason) == ("failed", "task 't0' failed")


def test_of_a_skip_and_a_failure_on_their_way_the_nearer_decides():
    play = Play(
        step("a"),
        step("near", "a", "all_skipped"),
        step("b", "a"),
        step("far", "b"),
        step("join", "near far"),
    ).end("a", "failed")
    assert play.having("skipped") == "join near"
    assert play.state == "success"


def test_a_waiting_task_names_only_what_it_still_waits_for():
    play = Play(step("a"), step("b"), step("c", "a b")).end("a").set("b", "running").advance()
    assert play.why("c").code == "upstream"
    assert play.why("c").text == (
        "it waits for 'b' (running): "
        "its trigger rule, all_success, needs every upstream task to succeed"
    )
    assert set(play.progress.waiting) == {play["c"].id}


def test_a_long_list_of_upstream_tasks_is_cut_short():
    names = [f"t{n}" for n in range(8)]
    play = Play(*map(step, names), step("join", " ".join(names)))
    assert "'t4' (waiting for a slot) and 3 more:" in play.why("join").text


def test_a_task_that_will_not_run_names_the_cause():
    play = Play(step("a"), step("b"), step("c", "a b")).end("a").end("b", "failed")
    assert play["c"].reason == (
        "its trigger rule, all_success, needs every upstream task to succeed, "
        "but it has 'b' (failed)"
    )
    assert play["c"].end_date == play.now
