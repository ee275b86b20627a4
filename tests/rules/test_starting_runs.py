"""Conditions, which run is due, and how it is dated."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from headwater.model.assets import AllOf, AnyOf, AssetDefinition, ByAlias, ByName, ByUri
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.events import Delivery, Event, StoredAsset
from headwater.model.runs import Dag, DagStatus
from headwater.model.timetables import Continuous, CronTrigger, Interval, Tick
from headwater.rules import dating, listening, run_creation
from headwater.rules.catalog import asset_conflicts, owner_of
from headwater.rules.conditions import describe_condition, evaluate, inputs_of
from headwater.rules.gathering import Stock, batches_of, groups_of

A, B, C = map(ByUri, "abc")
NESTED = AllOf((A, AnyOf((B, C))))
DAG = Dag("d", "d.py", 1, paused=False)
HOURLY = CronTrigger(("0 * * * *",))


def at(hour, minute=0):
    return datetime(2030, 1, 1, hour, minute, tzinfo=UTC)


def tick(hour):
    return Tick(at(hour), at(hour), Interval(at(hour), at(hour)))


def delivery(number, uri, moment, **more):
    event = Event(number, StoredAsset(ord(uri), uri, uri), moment, **more)
    return Delivery(number, "d", event, created_at=moment)


def batch_of(schedule, *pending):
    [batch] = batches_of(schedule, groups_of(schedule, Stock(pending), at(23)), at(23))
    return batch


@pytest.mark.parametrize(
    ("come", "missing"),
    [((), (A, B, C)), ((A,), (B, C)), ((C,), (A,)), ((B, C), (A,)), ((A, C), ())],
)
def test_a_nested_condition_misses_only_what_could_still_meet_it(come, missing):
    verdict = evaluate(NESTED, come)
    assert (verdict.met, verdict.missing) == (not missing, missing)


def test_an_empty_condition_is_never_met():
    assert not evaluate(AllOf(()), [A]).met
    assert inputs_of(AllOf(())) == inputs_of(None) == ()


def test_a_condition_and_its_remainder_in_words():
    assert describe_condition(AnyOf((NESTED, ByAlias("x")))) == "(a & (b | c)) | alias x"
    assert describe_condition(evaluate(NESTED, [A]).remainder) == "b | c"


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (DagStatus.LOADED, "paused"),
        (DagStatus.BROKEN, "file_broken"),
        (DagStatus.REMOVED, "removed"),
    ],
)
def test_a_fault_of_the_file_is_named_before_a_pause(status, code):
    assert run_creation.standstill(replace(DAG, status=status, paused=True)).code == code
    assert run_creation.standstill(DAG) is None


def test_a_continuous_dag_has_one_run_at_a_time():
    plain = DagDefinition("d", "d.py", max_active_runs=2)
    assert run_creation.at_limit(plain, 1) is None
    assert run_creation.at_limit(plain, 2).code == "max_active_runs"
    assert run_creation.at_limit(replace(plain, schedule=Schedule(Continuous())), 1)


@pytest.mark.parametrize(
    ("catchup", "now", "due"),
    [(False, at(0, 59), None), (False, at(1), 1), (False, at(5, 30), 5), (True, at(5, 30), 1)],
)
def test_after_downtime_only_catching_up_runs_the_missed_ticks(catchup, now, due):
    schedule = Schedule(HOURLY, start_date=at(0), catchup_clock=catchup)
    dag = replace(DAG, last_tick=tick(0), next_tick=tick(1))
    assert run_creation.due_tick(schedule, dag, now) == (due and tick(due))


@pytest.mark.parametrize(
    ("condition", "batch", "expected"),
    [(A, False, True), (AnyOf((A, B)), False, True), (NESTED, False, False), (A, True, False)],
)
def test_whether_any_one_event_is_a_run(condition, batch, expected):
    assert run_creation.takes_one_each(Schedule(condition=condition, batch=batch)) is expected


def test_a_delivery_that_the_schedule_no_longer_names_is_screened_out():
    pending = [delivery(1, "a", at(1)), delivery(2, "b", at(1))]
    screened = run_creation.screen(Schedule(condition=ByName("a")), pending, at(2))
    assert [reason for _, reason in screened] == [None, listening.NO_LONGER_LISTENING]


def test_of_a_tick_and_a_batch_the_older_goes_first_unless_they_are_gated():
    schedule = Schedule(HOURLY, A)
    batch = batch_of(schedule, delivery(1, "a", at(1, 30)))
    assert run_creation.next_start(schedule, tick(1), batch) == (tick(1), None)
    assert run_creation.next_start(schedule, tick(2), batch) == (None, batch)
    gated = replace(schedule, gated=True)
    assert run_creation.next_start(gated, tick(2), batch) == (tick(2), batch)
    assert run_creation.next_start(gated, tick(2), None) == (None, None)
    assert run_creation.next_start(gated, None, batch) == (None, None)


@pytest.mark.parametrize(("dated", "hour"), [(True, "01"), (False, "02")])
def test_a_clock_run_is_named_by_its_dialect(dated, hour):
    due = Tick(at(2), at(1), Interval(at(1), at(2)))
    run = dating.clock_run(DAG, Schedule(dated=dated), due, at(3))
    assert run.run_id == f"scheduled__2030-01-01T{hour}:00:00+00:00"
    assert (run.logical_date, run.interval, run.run_after) == (at(1), due.interval, at(2))


def test_a_dated_event_run_has_the_newest_time_and_spans_its_sources():
    schedule = Schedule(condition=AllOf((A, B)), dated=True)
    source = dating.clock_run(DAG, schedule, Tick(at(2), at(1), Interval(at(1), at(2))), at(2))
    batch = batch_of(schedule, delivery(1, "a", at(3), source_run=source), delivery(2, "b", at(4)))
    run = dating.event_run(DAG, schedule, batch, at(5))
    assert run.run_id == "dataset_triggered__2030-01-01T04:00:00+00:00"
    assert (run.logical_date, run.interval) == (at(4), Interval(at(1), at(4)))
    moved = dating.event_run(DAG, schedule, batch, at(5), clashes=1)
    assert moved.logical_date == at(4) + timedelta(microseconds=1)


def test_undated_event_runs_of_one_moment_have_different_ids():
    schedule = Schedule(condition=A)
    one, two = (
        dating.event_run(DAG, schedule, batch_of(schedule, delivery(n, "a", at(3))), at(5))
        for n in (1, 2)
    )
    assert (one.run_type, one.logical_date, one.interval) == ("asset_triggered", None, None)
    assert one.run_id != two.run_id


def test_a_dag_id_stays_with_its_file_while_that_defines_it():
    assert owner_of({"a.py", "z.py"}, "z.py") == "z.py"
    assert owner_of({"b.py", "a.py"}, "z.py") == "a.py"
    assert owner_of(set(), "z.py") is None


def test_one_name_for_two_uris_is_a_conflict_and_a_bare_mention_is_not():
    def declaring(file, uri, name):
        return DagDefinition(file, file, assets=(AssetDefinition(uri=uri, name=name),))

    first = declaring("a.py", "s3://x", "orders")
    assert asset_conflicts([first, declaring("b.py", "s3://x", "s3://x")]) == []
    [finding] = asset_conflicts([first, declaring("b.py", "s3://y", "orders")])
    assert "'s3://x' (in a.py) and 's3://y' (in b.py)" in finding.message
