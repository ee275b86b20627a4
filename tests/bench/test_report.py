import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench import chart, report
from bench.figures import Figure, Target, timing
from bench.results import Failure, Result, Results, merge
from bench.verdicts import judge

PAGE = Path(__file__).parents[2] / "docs/performance.md"


def result(system, value, *targets, unit="ms", capped=False):
    figure = Figure("a <gap>", value, unit, 2 * value, 9, targets, capped)
    return Result(system, "line", 1.0, figure, 2.0)


def test_a_timing_gives_the_median_and_the_nearest_rank_p99():
    figure = timing("gap", [number / 1000 for number in range(200, 0, -1)])
    assert (figure.value, figure.p99, figure.samples) == pytest.approx((100.5, 198, 200))


def test_targets_are_held_to_the_floor_and_to_the_best_airflow():
    ours = result("sqlite", 8, Target(3, "floor"), Target(50, "airflow"), Target(15, "p99"))
    theirs = [result("airflow-2.11.2", 800), result("airflow-3.4.0", 400)]
    verdicts = [(each.reached, each.met) for each in judge([ours, *theirs])]
    assert verdicts == [("4", False), ("50", True), ("16", False)]
    assert len(list(judge([ours]))) == 2


def test_a_rate_must_reach_its_target():
    rates = [result("sqlite", value, Target(200), unit="tasks/s") for value in (199, 200)]
    assert [each.met for each in judge(rates)] == [False, True]


def test_a_later_run_replaces_an_earlier_ones_figures_and_failures(tmp_path):
    first, second = tmp_path / "1.json", tmp_path / "2.json"
    kept, again = result("postgresql", 2), result("sqlite", 3)
    Results(["m"], [result("sqlite", 1), kept], [Failure("sqlite", "line", "no")]).save(first)
    Results(["m"], [again]).save(second)
    assert merge([first, second]) == Results(["m"], [kept, again])


def test_a_wait_that_was_given_up_is_shown_as_a_bound():
    results = Results(["m"], [result("sqlite", 7), result("airflow-3.4.0", 70, capped=True)])
    page = report.fill_page(PAGE.read_text(), results)
    assert re.search(r"a <gap> .* more than 70 ms .* more than 10 times", page)
    assert report.fill_page(page, results) == page
    texts = list(ElementTree.fromstring(chart.draw(results.results)).itertext())
    assert {"A <gap>", "7 ms", "more than 70 ms"} <= set(texts)
