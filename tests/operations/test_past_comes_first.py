"""`depends_on_past` through clears and backfills: in order, within the limit, to the end."""

from itertools import pairwise

import pytest

from headwater.store.tasks import list_instances
from tests.support.history import daily


def ledger(history, limit, catchup=True):
    return history(
        daily("ledger", task={"depends_on_past": True}, max_active_runs=limit, catchup=catchup)
    )


def assert_worked_in_order(played):
    runs = sorted(played.runs("ledger"), key=lambda run: run.logical_date)
    assert {run.state for run in runs} == {"success"}
    with played.database.read() as tx:
        work = [list_instances(tx, run.id)[0] for run in runs]
    assert all(earlier.end_date <= later.start_date for earlier, later in pairwise(work))
    return runs


@pytest.mark.parametrize("limit", [1, 2, 16])
def test_a_cleared_failure_goes_before_the_runs_that_waited_for_it(history, limit):
    played = ledger(history, limit)
    played.cue("ledger", "failed", on=2)
    played.until(5)
    played.cue("ledger", "success", on=2)
    played.command("tasks", "clear", "ledger", "--only-failed")
    played.wait()
    runs = assert_worked_in_order(played)
    assert len(runs) == 5
    assert all(a.end_date <= b.start_date for a, b in zip(runs, runs[limit:], strict=False))


@pytest.mark.parametrize("limit", [1, 3])
def test_a_second_clear_of_earlier_days_overtakes_the_first(history, limit):
    played = ledger(history, limit)
    played.until(8)
    played.command("tasks", "clear", "ledger", "-s", "2024-03-04")
    played.wait("1s")
    played.command("tasks", "clear", "ledger", "-e", "2024-03-05")
    played.wait()
    assert_worked_in_order(played)


def test_the_clocks_run_waits_for_the_whole_of_a_backfill(history):
    played = ledger(history, 16)
    played.until(5, hour=23)
    played.cue("ledger", takes="40m")
    again = ("--reset-dagruns", "--max-active-runs", "1", "--no-wait")
    played.command("dags", "backfill", "ledger", "-s", "2024-03-01", "-e", "2024-03-05", *again)
    played.until(6)
    assert len(assert_worked_in_order(played)) == 6


def test_a_backfill_does_not_wait_for_a_failure_before_its_range(history):
    played = ledger(history, 16)
    played.until(3)
    played.cue("ledger", "failed", on=1)
    played.command("tasks", "clear", "ledger", "-e", "2024-03-01")
    played.wait()
    again = ("--reset-dagruns", "--no-wait")
    played.command("dags", "backfill", "ledger", "-s", "2024-03-02", "-e", "2024-03-03", *again)
    played.wait()
    assert played.states("ledger") == ["failed", "success", "success"]
    assert played.clears("ledger") == [1, 1, 1]


@pytest.mark.parametrize(("catchup", "state"), [(True, "success"), (False, "running")])
def test_a_failed_manual_run_holds_only_a_clock_that_does_not_catch_up(history, catchup, state):
    played = ledger(history, 16, catchup)
    played.until(1)
    played.cue("ledger", "failed", on=1)
    played.trigger("ledger")
    played.until(2)
    assert played.states("ledger") == ["success", "failed", state]
