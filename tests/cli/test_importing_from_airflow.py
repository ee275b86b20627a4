from contextlib import closing
from datetime import date

import pytest

from headwater.model.assets import AssetDefinition, ByAlias, ByUri
from headwater.model.definitions import (
    DagDefinition,
    GroupDefinition,
    Loop,
    Schedule,
    TaskDefinition,
)
from headwater.model.options import AssetPolicy
from headwater.model.peers import Crossing, Peer, PeerKind
from headwater.model.timetables import CronInterval
from headwater.operations.arrivals import take_in
from headwater.operations.peers import register_peers
from headwater.operations.verify import verify_promises
from headwater.rules.crossings import origin_of
from headwater.store import dags, deliveries, peers, policies, runs, tasks
from tests.support.small_airflow import PASSWORD, TOKEN, SmallAirflow
from tests.support.stocked import StockedStore, day, invoke, invoke_json, isolate, refusal

RATES, STOCK = "s3://lake/rates", "s3://lake/stock"
DAILY = Schedule(CronInterval("0 0 * * *"), start_date=day(1), catchup_clock=True)


def define(dag_id, schedule):
    declared = (AssetDefinition(RATES, RATES),)
    return DagDefinition(dag_id, "d.py", (TaskDefinition("t"),), schedule=schedule, assets=declared)


@pytest.fixture
def store(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    monkeypatch.setenv("AIRFLOW_USERNAME", "admin")
    monkeypatch.setenv("AIRFLOW_PASSWORD", PASSWORD)
    stocked = StockedStore()
    stocked.add(define("daily", DAILY), paused=True)
    for dag_id in ("waiting", "other"):
        stocked.add(define(dag_id, Schedule(condition=ByUri(RATES))), paused=True)
    with closing(stocked.database):
        yield stocked
        with stocked.database.read() as tx:
            assert verify_promises(tx).breaches == ()


@pytest.fixture
def airflow(request):
    with closing(SmallAirflow(getattr(request, "param", "2.11.2"))) as served:
        served.paused = {"daily": False, "waiting": False, "other": False}
        yield served


every_version = pytest.mark.parametrize("airflow", ["2.11.2", "3.3.2", "3.4.0"], indirect=True)


def imported(airflow, *flags):
    return {
        dag["dag_id"]: dag for dag in invoke_json("import-airflow", airflow.url, *flags)["dags"]
    }


def pending(store, dag_id):
    with store.database.read() as tx:
        return [each.event for each in deliveries.pending_deliveries(tx, dag_id)]


def stored(store, dag_id):
    with store.database.read() as tx:
        return dags.get_dag(tx, dag_id)


def run_states(dag_id):
    return [run["state"] for run in invoke_json("dags", "list-runs", dag_id)]


@every_version
def test_the_clock_resumes_after_the_last_scheduled_run_however_old(store, airflow):
    for number in range(1, 8):
        airflow.run("daily", number, kind="scheduled" if number <= 3 else "manual")
    assert imported(airflow, "--runs", 2)["daily"]["runs"] == 5
    assert stored(store, "daily").last_tick.logical_date == day(3)
    assert store.states("daily", day(3)) == {"t": "success"}
    assert set(airflow.posts) <= {"/auth/token"}


def test_the_clock_never_goes_back(store, airflow):
    airflow.run("daily", 2)
    invoke("dags", "unpause", "daily", "--from", "2024-03-10")
    imported(airflow)
    assert stored(store, "daily").last_tick.logical_date == day(9)


@every_version
def test_queued_events_wait_for_their_consumer_alone_with_their_dates(store, airflow):
    airflow.event(RATES, day(1))
    for number in (2, 3, 4):
        source = airflow.run("daily", number)
        airflow.event(RATES, day(number + 1), source, queued_for=["waiting"])
    assert imported(airflow, "--runs", 1)["waiting"]["queued_events"] == 3
    assert [e.data_date for e in pending(store, "waiting")] == [date(2024, 3, n) for n in (2, 3, 4)]
    assert pending(store, "other") == []
    again = imported(airflow, "--runs", 1).values()
    assert {(dag["runs"], dag["queued_events"]) for dag in again} == {(0, 0)}
    assert len(invoke_json("events", "list")) == 3


def test_a_data_date_is_followed_through_runs_that_are_not_copied(store, airflow):
    first = airflow.event(STOCK, day(8), airflow.run("elsewhere", 2))
    airflow.event(RATES, day(10), airflow.consume("between", 9, first), queued_for=["waiting"])
    imported(airflow)
    assert [event.data_date for event in pending(store, "waiting")] == [date(2024, 3, 2)]


def test_an_asset_takes_its_details_from_the_extra_if_it_can(store, airflow):
    with store.database.write() as tx:
        policy = AssetPolicy(from_extra=("data_date", "version"))
        policies.declare_policy(tx, RATES, "d.py", policy)
    for number, text in ((2, "2024-02-01"), (3, "no date")):
        event = airflow.event(RATES, day(number), queued_for=["waiting"])
        event["extra"] = {"data_date": text, "version": "v1"}
    imported(airflow)
    first, second = pending(store, "waiting")
    assert (first.data_date, first.version, second.data_date) == (date(2024, 2, 1), "v1", None)


@every_version
def test_an_event_that_airflow_has_taken_since_starts_nothing_here(store, airflow):
    event = airflow.event(RATES, day(2), queued_for=["waiting"])
    imported(airflow)
    run = airflow.consume("waiting", 2, event)
    for number in (3, 4, 5):
        airflow.consume("waiting", number)
    imported(airflow, "--runs", 1)
    assert pending(store, "waiting") == []
    with store.database.read() as tx:
        copy = runs.find_run(tx, "waiting", run["dag_run_id"])
        assert [each.timestamp for each in deliveries.triggering_events(tx, copy.id)] == [day(2)]


def test_a_place_in_the_queue_outlives_its_event_and_an_alias_is_kept(store, airflow):
    store.add(define("other", Schedule(condition=ByAlias("files"))))
    airflow.event(RATES, day(2), queued_for=["waiting", "other"])
    airflow.event(STOCK, day(2), queued_for=["waiting"])
    airflow.events.clear()
    report = imported(airflow)
    assert [event.asset.uri for event in pending(store, "waiting")] == [RATES]
    assert [event.aliases for event in pending(store, "other")] == [("files",)]
    assert f"A queued event of {STOCK} is left out" in report["waiting"]["notes"][0]


def test_events_cross_once_between_an_import_and_a_peer(store, airflow):
    store.add(define("ours", Schedule(condition=ByUri(RATES))))
    with store.database.write() as tx:
        register_peers(tx, [Peer("old", PeerKind.AIRFLOW_2, airflow.url, (RATES,))], day(1))
        [link] = peers.list_links(tx)
        take_in(tx, link, Crossing(RATES, origin_of(1, day(2))), day(2))
    for number in (2, 3):
        airflow.event(RATES, day(number), queued_for=["waiting"])
    imported(airflow)
    with store.database.write() as tx:
        take_in(tx, link, Crossing(RATES, origin_of(2, day(3))), day(3))
        assert peers.taken_from(tx, "another", [1, 2]) == {2}
    assert [[e.id for e in pending(store, d)] for d in ("waiting", "ours", "other")] == [
        [1, 2],
        [1, 2],
        [],
    ]


def test_an_unfinished_run_is_failed_here_until_it_ends_there(store, airflow):
    airflow.run("daily", 1, "running", tasks=[("t", -1, None), ("gone", -1, "success")])
    airflow.run("daily", 2)
    airflow.run("daily", 3)
    said = invoke("import-airflow", airflow.url, "--runs", 1).stderr
    assert "failed here so as not to run twice: daily scheduled__2024-03-01" in said
    assert "their states are left out: gone" in said
    assert run_states("daily") == ["success", "failed"]
    airflow.run("daily", 1, tasks=[("t", 0, "upstream_failed"), ("t", 1, "success")])
    assert imported(airflow, "--runs", 1)["daily"]["unfinished"] == []
    rows = invoke_json("tasks", "states-for-dag-run", "daily", "2024-03-01")
    assert [(r["map_index"], r["state"]) for r in rows] == [(0, "upstream_failed"), (1, "success")]


def test_what_was_done_here_is_left_alone(store, airflow):
    store.finish("daily", day(1), t="failed")
    airflow.run("daily", 1)
    airflow.run("daily", 2, "failed")
    airflow.pools = [{"name": name, "slots": 3} for name in ("default_pool", "a", "b")]
    imported(airflow)
    invoke("tasks", "clear", "daily", "--run-id", "2024-03-02", "-y")
    invoke("pools", "set", "a", 9)
    airflow.paused["daily"] = True
    assert "Pool 'a' keeps its 9 slots" in invoke("import-airflow", airflow.url).stderr
    assert run_states("daily") == ["queued", "failed"]
    assert [pool["slots"] for pool in invoke_json("pools", "list")] == [3, 9, 3]
    assert not stored(store, "daily").paused


def test_nothing_is_unpaused_until_airflows_scheduler_has_stopped(store, airflow):
    airflow.scheduling, airflow.paused["other"] = True, True
    invoke("dags", "unpause", "waiting")
    said = invoke("import-airflow", airflow.url).stderr
    assert "is still running them: daily." in said
    assert "waiting: It is unpaused on both sides" in said
    airflow.scheduling = False
    assert "Would unpause 1 DAG." in invoke("import-airflow", airflow.url, "--dry-run").stdout
    assert [dag_id for dag_id, dag in imported(airflow).items() if dag["paused"]] == ["other"]


def test_a_dry_run_and_a_failure_change_nothing(store, airflow):
    airflow.run("daily", 1)
    assert imported(airflow, "--dry-run")["daily"]["runs"] == 1
    airflow.pools = [{"name": "bad", "slots": -7}]
    assert "Pool 'bad'" in refusal("import-airflow", airflow.url)
    airflow.failing = "taskInstances"
    assert "HTTP 500" in refusal("import-airflow", airflow.url)
    assert run_states("daily") == []
    assert stored(store, "daily").paused


def test_dags_can_be_chosen(store, airflow):
    assert list(imported(airflow, "-d", "other")) == ["other"]
    assert "Did you mean 'daily'?" in refusal("import-airflow", airflow.url, "-d", "dialy")


@every_version
def test_no_secret_is_shown(store, airflow, monkeypatch):
    said = refusal("import-airflow", airflow.url, "-p", "mistyped")
    assert "does not accept the login" in said
    assert "mistyped" not in said
    assert "hidden" not in refusal("import-airflow", airflow.url.replace("//", "//a:hidden@"))
    monkeypatch.delenv("AIRFLOW_PASSWORD")
    assert "AIRFLOW_TOKEN" in refusal("import-airflow", airflow.url, status=2)
    imported(airflow, "--airflow-token", TOKEN)
    [entry] = invoke_json("audit")
    assert entry["action"] == "import-airflow"
    assert TOKEN not in str(entry)


SHOP = f"""
from datetime import datetime
from airflow import DAG, Dataset
from airflow.operators.empty import EmptyOperator

days = dict(start_date=datetime(2024, 3, 1), end_date=datetime(2024, 3, 3), catchup=True)
for dag_id in ("daily", "broken"):
    with DAG(dag_id, schedule="@daily", **days):
        EmptyOperator(task_id="t", depends_on_past=True)
with DAG("waiting", schedule=[Dataset("{RATES}"), Dataset("{STOCK}")]):
    EmptyOperator(task_id="t")
"""


def test_a_switch_before_the_first_up_and_again_beside_it(project_on_both, airflow):
    project = project_on_both
    project.write("shop.py", SHOP)
    project.env["AIRFLOW_TOKEN"] = TOKEN
    airflow.paused["broken"] = False
    airflow.event(RATES, day(3), airflow.run("daily", 2), queued_for=["waiting"])
    airflow.run("broken", 2, "running")
    assert project.json("import-airflow", airflow.url, project.dags)["unknown_dags"] == ["other"]

    project.up(unpause=False)
    project.wait_for_runs("daily", "success", "success")
    project.wait_for_runs("broken", "failed", "running")
    assert project.task_states("broken", "t") == ["failed", None]
    assert project.run_states("waiting") == []

    airflow.run("broken", 2)
    airflow.event(STOCK, day(4), queued_for=["waiting"])
    project.cli("import-airflow", airflow.url)
    project.wait_for_runs("broken", "success", "success")
    project.wait_for_runs("waiting", "success")
    [(dates,)] = project.sql("SELECT data_dates FROM dag_run WHERE dag_id = 'waiting'")
    assert "2024-03-02" in str(dates)


@pytest.mark.parametrize("airflow", ["3.4.0"], indirect=True)
def test_each_iteration_of_a_loop_is_copied(store, airflow):
    gate, loop = TaskDefinition("g.t", group_id="g"), GroupDefinition("g", loop=Loop(5, "g.t"))
    store.add(DagDefinition("daily", "d.py", (gate,), schedule=DAILY, groups=(loop,)), paused=True)
    for count in (2, 3):
        passes = [("g.t", -1, "success", {"iteration": n + 1}) for n in range(count)]
        theirs = airflow.run("daily", 1, tasks=passes)
        imported(airflow)
    with store.database.read() as tx:
        copies = tasks.list_instances(tx, runs.find_run(tx, "daily", theirs["dag_run_id"]).id)
    assert [(i.iteration, i.loops_again) for i in copies] == [(1, True), (2, True), (3, False)]
