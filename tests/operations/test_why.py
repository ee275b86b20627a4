"""`why` follows a wait upstream to its root cause."""

from datetime import date, timedelta

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from headwater import (
    DAG,
    Asset,
    AssetAlias,
    BashOperator,
    ExternalTaskSensor,
    PartitionedAssetTimetable,
    TriggerDagRunOperator,
    When,
)
from headwater.model.runs import DagStatus, Pool
from headwater.operations import explain_scene
from headwater.operations.explain import explain_asset, explain_dag, explain_run, explain_task
from headwater.store import dags, pools
from headwater.store.nudges import Nudge, leave_nudge
from tests.support.history import dag, daily
from tests.support.stocked import day

a, b, c, d = map(Asset, "abcd")


def why(played, dag_id, on=None):
    return explain_dag(played.database, dag_id, played.now, "/home", on and date(2024, 3, on))


def chain(found):
    return [(cause.depth, cause.code) for cause in found.causes]


def test_a_missing_day_leads_through_two_dags_to_the_task_that_failed(history):
    with DAG("costs", schedule="@daily", start_date=day(1), auto_register=False) as costs:
        fetch = BashOperator(task_id="fetch", bash_command="")
        fetch >> BashOperator(task_id="store", bash_command="", outlets=[c])
    played = history(
        daily("orders", a),
        costs,
        dag("tidy", [c], b),
        dag("report", When(a & b, match="data_date")),
    )
    played.cue("costs.fetch", "failed", on=2)
    played.until(3)
    found = why(played, "report")
    assert (found.missing, [each.uri for each in found.pending]) == (("b",), ["a"])
    [group] = found.groups
    assert (group.value, group.verdict.kind, group.verdict.met) == ("2024-03-02", "all", False)
    assert [(p.uri, p.state) for p in group.verdict.parts] == [("a", "arrived"), ("b", "missing")]
    assert [(each.code, each.dag_id, each.task_id) for each in found.causes] == [
        ("waiting_for_asset", "report", None),
        ("no_run", "tidy", "work"),
        ("waiting_for_asset", "tidy", None),
        ("upstream_failed", "costs", "store"),
        ("task_failed", "costs", "fetch"),
    ]
    root, run_id = found.root_cause, "scheduled__2024-03-02T00:00:00+00:00"
    assert (root, root.run_id) == (found.causes[-1], run_id)
    assert root.log == f"/home/logs/dag_id=costs/run_id={run_id}/task_id=fetch/attempt=1.log"
    assert (
        "2024-03-02, it waits for b. Task costs.fetch failed at 2024-03-02 00:01:00" in found.reason
    )
    assert found.reason.endswith(root.log)
    assert why(played, "report", on=3).code == "success"
    assert explain_asset(played.database, "b", played.now, "/home", date(2024, 3, 2)).root_cause.log
    task = explain_task(played.database, "costs", "store", "2024-03-02", played.now)
    assert chain(task) == [(0, "upstream_failed"), (1, "task_failed")]
    run = explain_run(played.database, "costs", run_id, played.now)
    assert chain(run) == [(0, "run_failed"), (1, "task_failed")]
    assert {"dag_id", "reason", "missing", "pending"} <= set(played.command("why", "report"))
    text = played.text("why", "report")
    assert "Inputs for 2024-03-02\n  all of\n    a: arrived" in text
    assert "fix: `headwater tasks clear costs fetch --run scheduled__2024-03-02" in text
    assert played.command("why", "b")["uri"] == "b"
    assert "Did you mean 'report'?" in played.text("why", "reprot", status=1)
    assert "needs a TASK_ID" in played.text("why", "report", "--map-index", "1", status=2)


def test_a_producer_that_skipped_is_named(history):
    """apache/airflow discussion 72639"""
    played = history(daily("one", a), daily("two", b), dag("both", a & b))
    played.cue("two", "skipped")
    played.until(1)
    found = why(played, "both")
    assert "two.work was skipped" in found.reason
    assert "count_skips" in found.root_cause.fix


def test_a_date_that_is_not_due_or_will_never_be_run(history):
    played = history(daily("producer", b), dag("report", When(a & b, match="data_date")))
    played.until(1)
    played.post("a", on=5)
    root = why(played, "report", on=5).root_cause
    assert (root.code, root.at) == ("not_due", day(5))
    played.pause("producer")
    assert (
        why(played, "report", on=5).root_cause.fix == "`headwater dags unpause producer` starts it"
    )
    played.until(4)
    played.unpause("producer")
    played.post("a", on=2)
    found = why(played, "report", on=2)
    assert chain(found) == [(0, "waiting_for_asset"), (1, "no_run"), (2, "no_run_for_date")]
    assert "headwater dags backfill producer -s 2024-03-02" in found.root_cause.fix


def test_an_input_that_nobody_makes_gives_the_nearest_uri(history):
    played = history(
        daily("producer", Asset("s3://shop/orders")),
        dag("typo", [Asset("s3://shop/order")]),
        dag("fed", [Asset("s3://partner/feed", external=True)]),
    )
    assert "the nearest that one has is s3://shop/orders" in why(played, "typo").reason
    assert why(played, "fed").root_cause.code == "external"


@pytest.mark.parametrize(("status", "code"), [("broken", "file_broken"), ("removed", "removed")])
def test_a_producer_whose_file_is_broken_or_gone(history, status, code):
    played = history(daily("producer", a), dag("consumer", [a]))
    with played.database.write() as tx:
        dags.update_dag(tx, replace(dags.get_dag(tx, "producer"), status=DagStatus(status)))
    assert why(played, "consumer").root_cause.code == code


def test_a_partition_and_a_value_of_extra_are_named(history):
    played = history(
        dag("by_key", PartitionedAssetTimetable(assets=a & b)),
        dag("upstream", When(c & d, match="extra.shop"), b),
    )
    played.post("a", partition_key="north")
    played.post("c", extra={"shop": "north"})
    found = why(played, "by_key")
    waits = [(each.uri, each.value) for each in found.causes if each.code == "waiting_for_asset"]
    assert waits == [("b", "north"), ("d", "north")]


def test_an_alias_that_sent_nothing_and_a_late_asset(history):
    slow = Asset("slow", freshness="2h")
    played = history(
        daily("producer", AssetAlias("out")), dag("consumer", AssetAlias("out") & slow)
    )
    played.until(1)
    found = why(played, "consumer")
    assert found.root_cause.code == "no_event"
    assert found.notes[0].startswith("Late since 2024-03-01 01:00:00 UTC: slow")


def test_dropped_events_are_causes(history):
    played = history(
        dag("stale", When(a & b, expire_after="1h")), dag("dated", When(c, match="data_date"))
    )
    expired = played.post("a")
    played.post("c")
    played.wait("2h")
    root = why(played, "stale").root_cause
    assert (root.code, root.event_id) == ("dropped", expired)
    assert f"headwater events replay stale {expired}" in root.fix
    assert "matches on data_date, and the event has none" in why(played, "dated").reason


def test_debounce_deadlines_and_what_a_correction_carries(history):
    played = history(
        dag("burst", When(a, debounce="10m")),
        dag("timed", When(a & b, wait_until="2h")),
        dag("fixed", When(c & d, match="data_date", debounce="10m")),
    )
    began = played.now
    played.post("a")
    [cause] = why(played, "burst").causes
    assert (cause.code, cause.at) == ("debounce", began + timedelta(minutes=10))
    timed = why(played, "timed")
    assert (timed.causes[-1].code, timed.groups[0].goes_at) == ("deadline", day(1, 1))
    played.post("c", on=1)
    played.post("d", on=1)
    played.wait()
    played.post("d", on=1)
    parts = why(played, "fixed").groups[0].verdict.parts
    assert [part.state for part in parts] == ["carried", "arrived"]


def test_limits_and_pools_lead_to_what_fills_them(history):
    pooled = {"pool": "narrow"}
    played = history(
        dag("hog", None, task=pooled), dag("single", [a], max_active_runs=1, task=pooled)
    )
    played.change(lambda tx: (pools.put_pool(tx, Pool("narrow", 1)), leave_nudge(tx, Nudge())))
    played.cue("hog", takes="9h")
    played.trigger("hog")
    played.post("a")
    played.post("a")
    found = why(played, "single")
    assert chain(found) == [
        (0, "max_active_runs"),
        (1, "running"),
        (2, "pool_full"),
        (3, "running"),
    ]
    assert found.root_cause.dag_id == "hog"


def test_a_sensor_leads_into_the_other_dag_and_a_trigger_back_to_its_parent(history):
    with DAG("waiter", schedule="@daily", start_date=day(1), auto_register=False) as waiter:
        sensor = ExternalTaskSensor(
            task_id="wait", external_dag_id="other", external_task_id="work"
        )
        sensor >> TriggerDagRunOperator(task_id="start", trigger_dag_id="child")
    played = history(daily("other"), waiter, dag("child", None, a), dag("consumer", [a]))
    played.cue("other", "failed", on=2)
    played.until(2)
    found = why(played, "consumer")
    assert [(each.dag_id, each.task_id) for each in found.causes[-3:]] == [
        ("waiter", "start"),
        ("waiter", "wait"),
        ("other", "work"),
    ]
    assert found.root_cause.code == "task_failed"


def test_a_sensor_for_a_run_that_will_never_be(history):
    with DAG("late", schedule="0 6 * * *", start_date=day(1), auto_register=False) as late:
        ExternalTaskSensor(task_id="hour", external_dag_id="other")
        ExternalTaskSensor(task_id="typo", external_dag_id="ohter")
    played = history(daily("other"), late)
    played.until(1)
    roots = [cause for cause in why(played, "late").causes if cause.is_root]
    assert [cause.code for cause in roots] == ["sensor_never_matches", "no_such_dag"]
    assert "the nearest is other" in roots[1].text


def test_depends_on_past_leads_to_the_run_before(history):
    played = history(daily("ledger", task={"depends_on_past": True}))
    played.cue("ledger", "failed", on=1)
    played.until(2)
    found = why(played, "ledger")
    assert chain(found) == [(0, "running"), (1, "depends_on_past"), (2, "task_failed")]


def test_a_cycle_ends_and_a_shared_cause_is_told_once(history):
    played = history(dag("x", [a], b), dag("y", [b], a), daily("z", c, d), dag("twice", c & d))
    found = why(played, "x")
    assert (len(found.causes), found.root_cause.code) == (5, "cycle")
    codes = [cause.code for cause in why(played, "twice").causes]
    assert (codes.count("not_due"), codes.count("see_above")) == (1, 1)


def test_without_a_scheduler_nothing_passes_by_itself(history):
    played = history(daily("producer", a), dag("consumer", [a]))
    found = explain_dag(played.database, "consumer", played.now + timedelta(minutes=30))
    assert [cause.code for cause in found.causes[-2:]] == ["not_due", "no_scheduler"]
    assert "No scheduler is running" in found.reason


def test_a_long_chain_costs_a_few_queries_a_dag(history):
    links = [Asset(f"link{number}") for number in range(201)]
    played = history(
        daily("first", links[0]), *(dag(f"d{n}", [links[n]], links[n + 1]) for n in range(200))
    )
    played.pause("first")
    queries = []
    sa.event.listen(played.database.engine, "before_cursor_execute", lambda *_: queries.append(1))
    found = why(played, "d199")
    assert (found.root_cause.code, found.root_cause.depth) == ("paused", 400)
    assert len(queries) < 15 * 200


@pytest.mark.parametrize("match", [None, "data_date"])
def test_a_long_queue_is_not_read_whole(history, monkeypatch, match):
    monkeypatch.setattr(explain_scene, "DELIVERIES_READ", 3)
    played = history(dag("three", When(a & b & c, match=match)))
    for number in range(1, 9):
        played.post("a", on=number)
    played.post("b", on=8)
    found = why(played, "three")
    assert [part.state for part in found.groups[-1].verdict.parts] == ["arrived"] * 2 + ["missing"]
    assert [each.count for each in found.pending] == [8, 1]
