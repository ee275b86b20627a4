"""The seeded simulation: the promises hold, a seed replays exactly, and each guard is missed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from headwater.store import leases
from tools.seeded_faults.__main__ import digest, examine
from tools.seeded_faults.guards import GUARDS
from tools.seeded_faults.surgery import Cut, MovedError, applied
from tools.seeded_faults.without_guards import catch, known_seeds
from tools.seeded_faults.world import play

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_the_promises_hold(first):
    """`python -m tools.seeded_faults --replay SEED` shows how one was broken."""
    results = map(play, range(first, first + 50))
    assert {each.seed: str(each.violation) for each in results if each.violation} == {}


def test_a_seed_takes_the_same_course_in_any_process_and_after_any_other_seed():
    here = {f"{seed} {digest(seed)}" for seed in reversed(range(6))}
    assert len({line.split()[1] for line in here}) == 6
    for hash_seed in ("1", "2"):
        there = subprocess.check_output(
            [sys.executable, "-m", "tools.seeded_faults", "--digest", "--seeds", "6"],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            text=True,
        )
        assert set(there.splitlines()) == here


def test_a_trace_changes_nothing():
    assert play(2, tracing=True).counts == play(2).counts


@pytest.mark.parametrize("name", GUARDS)
def test_the_removal_of_a_guard_is_caught(name):
    """`python -m tools.seeded_faults.without_guards --save` renews the seeds that go first."""
    assert catch(GUARDS[name], known_seeds().get(name)) is not None


def test_a_failure_is_named_by_a_seed_that_replays_it():
    with applied(GUARDS["effects wait for the commit"].cuts):
        [(seed, violation)] = examine(known_seeds()["effects wait for the commit"], False)[1]
        assert str(play(seed, tracing=True).violation) == violation


def test_a_guard_that_has_moved_is_an_error_and_leaves_the_code_whole():
    code = leases.check_lease.__code__
    cuts = (*GUARDS["lease check"].cuts, Cut("store.leases", "no such text", ""))
    with pytest.raises(MovedError, match="stands 0 times"), applied(cuts):
        pass
    assert leases.check_lease.__code__ is code
