"""The counting of `make chaos` and `make soak` fails when it should."""

import json
import random
from collections import Counter

import pytest

from tools.chaos import tally
from tools.chaos.faults import plan
from tools.chaos.tally import Line, Seen
from tools.chaos.workload import Event
from tools.soak.gauges import trends

ACKNOWLEDGED = {Event("single", "s"): 1, Event("left", "l"): 2, Event("head", "h"): 3}
S, L, H = Seen("s", 1, None), Seen("l", 2, None), Seen("h", 3, None)


def attempt(dag, *events, run="r1", task="take", try_number=1, ends=True):
    return [Line(dag, run, task, try_number, events, done) for done in (False, True)[: 1 + ends]]


def story(**changes):
    """With a killed try, and one that did its work but whose report never came."""
    parts = {
        "each": attempt("each", S, ends=False) + attempt("each", S, try_number=2),
        "both": attempt("both", L),
        "either": attempt("either", L),
        "read": attempt("first_hop", H, task="read"),
        "first_hop": attempt("first_hop", H) + attempt("first_hop", H, try_number=2),
        "second_hop": attempt("second_hop", Seen("h", 4, 2)),
    }
    return [line for lines in (parts | changes).values() for line in lines]


def broken(lines):
    return {name: len(found) for name, found in tally.tally(ACKNOWLEDGED, lines).items() if found}


def test_retries_break_no_promise():
    assert broken(story()) == {}


@pytest.mark.parametrize(
    ("changes", "breach"),
    [
        ({"each": []}, "lost"),
        ({"each": attempt("each", S, ends=False)}, "lost"),
        ({"either": []}, "lost"),
        ({"second_hop": []}, "lost"),
        ({"more": attempt("each", S, run="r2", ends=False)}, "consumed twice"),
        ({"both": attempt("both", L, L)}, "consumed twice"),
        ({"more": attempt("second_hop", Seen("h", 5, 2), run="r2")}, "consumed twice"),
        ({"more": attempt("both", L, ends=False)}, "attempts run twice"),
        ({"more": attempt("both", try_number=2)}, "runs whose events changed"),
        ({"each": attempt("each", Seen("s", 9, None))}, "events that nobody made"),
        ({"more": attempt("each", Seen("x", 9, None), run="r2")}, "events that nobody made"),
        ({"second_hop": attempt("second_hop", Seen("h", 4, 1))}, "events that nobody made"),
        ({"more": attempt("first_hop", H, try_number=3)}, "events that nobody made"),
    ],
)
def test_each_breach_is_counted_under_its_name(changes, breach):
    assert broken(story(**changes)) == {breach: 1}


def test_a_line_is_read_once_and_only_when_it_is_whole(tmp_path):
    [line] = attempt("each", S, ends=False)
    text, path = json.dumps(line._asdict()) + "\n", tmp_path / "lines"
    testimony = tally.Testimony(path)
    for length, count in ((5, 0), (len(text) + 5, 1), (2 * len(text), 2)):
        path.write_text((2 * text)[:length])
        assert testimony.read() == [line] * count


def test_a_seed_gives_one_plan_with_every_kind_equally_often():
    first, again, other = (list(plan("abc", 30, 9, random.Random(seed))) for seed in (1, 1, 2))
    assert first == again != other
    assert Counter(fault.kind for fault in first) == dict.fromkeys("abc", 10)


@pytest.mark.parametrize(
    ("unit", "reading", "is_flat"),
    [
        ("MB", lambda n: min(20 + 5 * n, 60), True),
        ("MB", lambda n: 200 if n == 38 else 60, True),
        ("MB", lambda n: 60 + n * 2500 * 100 / 2**20, False),
        ("descriptors", lambda n: 20 + n // 2, False),
        ("MB on disk", lambda n: 4 + n, False),
    ],
)
def test_a_cache_or_a_spike_is_flat_but_a_hundred_bytes_a_task_are_not(unit, reading, is_flat):
    [trend] = trends([{("scheduler", unit): reading(number)} for number in range(40)])
    assert trend.is_flat == is_flat
