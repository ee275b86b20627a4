"""Following a few ends must give what advancing the whole run gives."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from headwater.model.definitions import FixedWidth, GroupDefinition, ResultWidth
from headwater.model.states import TaskState
from headwater.rules.progress import advance
from tests.rules.test_any_run_ends import random_play
from tests.support.playing import Play, name_of, setup, step, teardown

OUTCOMES = {"success": 16, "failed": 2, "skipped": 2, "up_for_retry": 1, "running": 3}


class Follower:
    """Keeps `Ripples` beside a play, as the scheduler does beside a run."""

    def __init__(self, play):
        self.play, self.answers = play, Counter()
        self.settle()

    def settle(self):
        play = self.play
        progress = advance(play.shape, play.run, play.instances, play.previous, play.now)
        before = set(play.by_id)
        play.advance()
        self.ripples = progress.ripples()
        self.ripples.note(i for i in play.instances if i.id not in before)

    def change(self, instances):
        play = self.play
        for instance in instances:
            play.put(instance)
        self.ripples.note(instances)
        due = [i for i in play.instances if i.state == "up_for_retry" and i.wake_at <= play.now]
        changed = self.ripples.spread(
            [i for i in instances if i.state != "running"] + due, play.now
        )
        self.answers[changed is not None] += 1
        if changed is None:
            self.settle()
            return
        expected = play.by_id | {i.id: i for i in changed}
        play.advance()
        assert (play.state, play.by_id) == ("running", expected)


def next_state(play, instance, draw):
    after = sorted(play.shape.descendants(instance.task_id))
    state = TaskState(draw.choices(list(OUTCOMES), list(OUTCOMES.values()))[0])
    if state in ("running", "up_for_retry"):
        return replace(
            instance, state=state, wake_at=play.now + timedelta(seconds=draw.randrange(4))
        )
    return replace(
        instance,
        state=state,
        end_date=play.now,
        result_length=draw.choice([None, -1, 0, 1, 2, 2, 3, 3, 3, 3]),
        skips=tuple(task_id for task_id in after if draw.random() < 0.03),
        loops_again=draw.random() < 0.7,
    )


def play_out(play, draw):
    follower = Follower(play)
    while play.state == "running":
        play.now += timedelta(seconds=1)
        active = [i for i in play.instances if i.state in ("scheduled", "running")]
        some = draw.sample(active, min(len(active), draw.randint(1, 3)))
        follower.change([next_state(play, instance, draw) for instance in some])
    return follower.answers


@pytest.mark.parametrize("seed", range(3))
def test_following_ends_equals_advancing_the_whole_run(seed):
    draw, answers = random.Random(seed), Counter()
    for _ in range(40):
        play = random_play(draw, loop=draw.random() < 0.5)
        for _ in range(3):
            answers += play_out(play, draw)
            play.clear(draw.choice(list(play.shape.tasks)), downstream=draw.random() < 0.7)
    assert answers[True] > answers[False] > 50


@pytest.mark.parametrize("outcome", ["success", "failed", "skipped"])
def test_a_wide_mapped_group_is_read_whole_only_at_its_end(outcome):
    play = Play(
        step("first", group_id="each"),
        step("second", "first", group_id="each"),
        step("join", "second", "all_done"),
        groups=(GroupDefinition("each", width=FixedWidth(20)),),
    )
    follower = Follower(play)
    while play.state == "running":
        name = name_of(next(i for i in play.instances if i.state == "scheduled"))
        follower.change([replace(play[name], state=TaskState(outcome), end_date=play.now)])
    assert follower.answers[False] == 1


def test_a_task_that_a_branch_named_while_it_ran_is_skipped_when_it_would_retry():
    play = Play(step("branch"), step("eager", "branch", "always"), step("other"))
    play.set("eager", "running").end("branch", skips=("eager",))
    later = play.now + timedelta(hours=1)
    Follower(play).change([replace(play["eager"], state=TaskState.UP_FOR_RETRY, wake_at=later)])
    assert play["eager"].state == "skipped"


def test_a_teardown_follows_at_once_when_a_verdict_of_failure_fails_the_run_fast():
    play = Play(
        setup("start"),
        step("items"),
        step("each", "items", width=ResultWidth("items")),
        step("work", "start"),
        teardown("stop", "start work"),
        fail_fast=True,
    )
    play.end("start").end("items", result_length=-1)
    assert play.having("scheduled") == "stop"
