import pytest

from headwater.model.definitions import FixedWidth
from tests.support.playing import Play, step

TASKS = step("a", depends_on_past=True), step("b", "a")


def test_only_dags_that_ask_for_it_look_back():
    assert Play(*TASKS).shape.looks_back
    assert not Play(step("a")).shape.looks_back


def test_the_first_run_does_not_wait():
    assert Play(*TASKS).having("scheduled") == "a"


@pytest.mark.parametrize("state", ["success", "skipped"])
def test_a_success_or_a_skip_lets_the_next_run_start(state):
    before = Play(*TASKS).end("a", state)
    assert Play(*TASKS, previous=before.instances).having("scheduled") == "a"


def test_after_a_failure_the_next_run_waits_though_it_has_no_date():
    before = Play(*TASKS).end("a", "failed")
    play = Play(*TASKS, previous=before.instances)
    assert (play.run.logical_date, play.state, play.having("none")) == (None, "running", "a b")
    assert play.why("a").code == "depends_on_past"
    assert "waits for 'a' (failed) in the previous run" in play.why("a").text
    play.previous = before.clear("a").end("a").instances
    assert play.advance().having("scheduled") == "a"


def test_wait_for_downstream_also_needs_the_previous_children():
    tasks = step("a", wait_for_downstream=True), step("b", "a"), step("c", "b")
    before = Play(*tasks).end("a")
    assert Play(*tasks, previous=before.instances).why("a").code == "wait_for_downstream"
    assert Play(*tasks, previous=before.end("b").instances).having("scheduled") == "a"


def test_every_previous_instance_of_a_mapped_task_counts():
    task = step("a", width=FixedWidth(2), depends_on_past=True)
    before = Play(task).end("a[0]").end("a[1]", "failed")
    assert Play(task, previous=before.instances).having("none") == "a[0] a[1]"


@pytest.mark.parametrize(("ignore", "state"), [(True, "scheduled"), (False, "none")])
def test_a_task_that_the_previous_run_did_not_have(ignore, state):
    task = step("new", depends_on_past=True, ignore_first_depends_on_past=ignore)
    assert Play(task, previous=Play(step("old")).instances)["new"].state == state


def test_an_upstream_failure_does_not_wait_for_the_past():
    tasks = step("a"), step("b", "a", depends_on_past=True)
    play = Play(*tasks, previous=Play(*tasks).instances).end("a", "failed")
    assert play["b"].state == "upstream_failed"
