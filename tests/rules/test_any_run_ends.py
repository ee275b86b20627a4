"""Random DAGs, endings and clears. `Play` checks each step for legality and for a fixed point."""

import random

import pytest

from headwater.model.definitions import FixedWidth, GroupDefinition, Loop, ResultWidth
from headwater.model.states import FINISHED, TriggerRule
from headwater.rules.ripples import moves_nothing
from tests.support.playing import Play, name_of, step


def random_play(draw, loop=True):
    tasks = [step("items")]
    for group_id in (None, None, "g", "g", "g", None, "loop", "loop", None, None):
        known = [t.task_id for t in tasks if t.group_id != "loop" or group_id == "loop"]
        upstream = draw.sample(known, min(len(known), draw.randint(1, 3)))
        width = None
        if group_id != "g" and draw.random() < 0.3:
            width = draw.choice([FixedWidth(2), ResultWidth(upstream[0])])
        kind = draw.choice([{}, {}, {}, {}, {"is_setup": True}, {"is_teardown": True}])
        rule = draw.choice(list(TriggerRule))
        name = f"t{len(tasks)}"
        tasks.append(step(name, " ".join(upstream), rule, width=width, group_id=group_id, **kind))
    tasks += [step("gate", "t7 t8", "all_done", group_id="loop"), step("last", "gate")]
    groups = (
        GroupDefinition("g", width=ResultWidth("items")),
        GroupDefinition("loop", loop=Loop(3, "gate") if loop else None),
    )
    return Play(*tasks, groups=groups, fail_fast=draw.random() < 0.1)


def finish_one(play, draw):
    """Gives whether `moves_nothing` held, having checked it."""
    before = dict(play.by_id)
    instance = draw.choice([i for i in play.instances if i.state == "scheduled"])
    after = sorted(play.shape.descendants(instance.task_id))
    play.end(
        name_of(instance),
        draw.choices(["success", "failed", "skipped"], [8, 1, 1])[0],
        result_length=draw.choice([None, -1, 0, 1, 2, 2, 3, 3]),
        skips=tuple(task_id for task_id in after if draw.random() < 0.05),
        loops_again=draw.random() < 0.7,
    )
    ended = play.by_id[instance.id]
    scheduled = {i.task_id for i in before.values() if i.state == "scheduled" and i.id != ended.id}
    if is_quiet := moves_nothing(play.shape, ended, scheduled):
        assert (play.state, play.by_id) == ("running", before | {ended.id: ended})
    return is_quiet


@pytest.mark.parametrize("seed", range(4))
def test_a_run_ends_with_every_instance_finished_and_explains_each_wait_on_the_way(seed):
    draw = random.Random(seed)
    for _ in range(25):
        play = random_play(draw)
        for _ in range(3):
            while play.state == "running":
                waiting = {i.id for i in play.instances if i.state == "none"}
                assert set(play.progress.waiting) == waiting
                finish_one(play, draw)
            assert {instance.state for instance in play.instances} <= FINISHED, play.reason
            play.clear(draw.choice(list(play.shape.tasks)), downstream=draw.random() < 0.7)


def test_an_end_that_is_said_to_move_nothing_moves_nothing():
    draw, quiet = random.Random(0), 0
    for _ in range(100):
        play = random_play(draw, loop=False)
        for _ in range(3):
            while play.state == "running":
                quiet += finish_one(play, draw)
            play.clear(draw.choice(list(play.shape.tasks)), downstream=draw.random() < 0.7)
    assert quiet > 25
