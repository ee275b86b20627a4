import pytest

from headwater.model.definitions import FixedWidth, GroupDefinition, Retries
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.states import TaskState
from headwater.rules.clearing import Selection, cleared, marked, released_by, select, select_to_mark
from tests.support.playing import START, Play, name_of, setup, step, teardown


def selected(play, *task_ids, by=select, **wishes):
    return " ".join(map(name_of, by(play.shape, play.instances, Selection(task_ids, **wishes))))


def line():
    return Play(step("extract"), step("load", "extract"), step("mail", "load"), step("lone"))


@pytest.mark.parametrize(
    ("wishes", "names"),
    [
        ({}, "load"),
        ({"upstream": True}, "extract load"),
        ({"downstream": True}, "load mail"),
        ({"matched": frozenset({"lone", "mail", "of_another_version"})}, "load mail lone"),
    ],
)
def test_tasks_are_selected_by_name_pattern_and_relation(wishes, names):
    assert selected(line(), "load", **wishes) == names


def test_the_whole_run_can_be_narrowed_by_state():
    play = line().end("extract").end("load", "failed").set("lone", "running")
    assert selected(play) == "extract load mail lone"
    assert selected(play, only_failed=True) == "load mail"
    assert selected(play, only_running=True) == "lone"


def test_bad_selections_are_refused_by_name():
    with pytest.raises(NotFoundError, match=r"no task 'laod'\. Did you mean 'load'"):
        selected(line(), "laod")


def test_in_a_mapped_group_relatives_keep_to_the_same_item():
    play = Play(
        step("a", group_id="g"),
        step("b", "a", group_id="g"),
        step("other", "b", width=FixedWidth(2)),
        groups=(GroupDefinition("g", width=FixedWidth(2)),),
    )
    assert selected(play, "a", map_indexes=(1,), downstream=True) == "a[1] b[1] other[0] other[1]"
    assert selected(play, "g") == "a[0] a[1] b[0] b[1]"


@pytest.mark.parametrize(
    ("task_id", "wishes", "names"),
    [
        ("b", {}, "up b down"),
        ("up", {}, "up down"),
        ("down", {}, "down"),
        ("later", {}, "later"),
        ("a", {"upstream": True}, "first up a down"),
        ("later", {"upstream": True}, "first up a b down later"),
    ],
)
def test_a_clear_brings_setups_and_their_teardowns(task_id, wishes, names):
    play = Play(
        step("first"),
        setup("up", "first"),
        step("a", "up"),
        step("b", "a"),
        teardown("down", "up b"),
        step("later", "down"),
    )
    assert selected(play, task_id, **wishes) == names
    assert selected(play, task_id, by=select_to_mark) == task_id


def test_a_cleared_instance_is_fenced_and_has_its_retries_again():
    play = Play(step("a", retries=Retries(2)))
    play.set("a", "running", try_number=3, attempt=5, skips=("b",), result_length=2, resuming=True)
    fresh = cleared(play["a"], play.shape.tasks["a"])
    assert (fresh.state, fresh.attempt, fresh.try_number, fresh.max_tries) == ("none", 6, 3, 5)
    assert (fresh.skips, fresh.result_length, fresh.resuming) == ((), None, False)


def test_marking_success_lets_what_it_held_up_run():
    play = line().end("extract lone", "failed")
    mark = marked(play["extract"], TaskState.SUCCESS, START)
    assert mark.attempt == play["extract"].attempt + 1
    play.put(mark)
    for instance in released_by(play.shape, play.instances, [mark]):
        play.put(cleared(instance, play.shape.tasks[instance.task_id]))
    assert list(play.advance().states().values()) == ["success", "scheduled", "none", "failed"]


def test_a_task_cannot_be_marked_running():
    with pytest.raises(InvalidError, match="success, failed, skipped"):
        marked(line()["load"], TaskState.RUNNING, START)
