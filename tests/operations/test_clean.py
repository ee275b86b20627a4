"""`db clean` removes what is old, and Headwater goes on as if it had not."""

import os
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from headwater import DAG, Asset, ExternalTaskSensor, When
from headwater.cli.invocation import Invocation
from headwater.cli.main import main
from headwater.model.assets import ByUri
from headwater.model.freshness import AlertState
from headwater.model.logs import log_name, run_folder
from headwater.model.peers import Direction, Peer, PeerKind, PeerLink, Position
from headwater.model.queries import GetRuns, TriggerRun
from headwater.model.remote import Assignment, Order
from headwater.model.states import RunState
from headwater.model.waits import DagWait, Deferral
from headwater.operations import clear, events, mark, replay
from headwater.operations.changes import apply_changes
from headwater.operations.clean import Cleaning
from headwater.operations.clean_plan import MAX_STEPS_UPSTREAM, plan_clean
from headwater.operations.lookup import require_asset
from headwater.operations.trigger import trigger_run
from headwater.operations.verify import verify
from headwater.store import (
    alerts,
    assignments,
    callbacks,
    dags,
    deliveries,
    freshness,
    gates,
    kinship,
    logs,
    peers,
    runs,
    tasks,
    xcoms,
)
from headwater.store.events import undelivered_events
from headwater.store.retention import Retention, tables_with
from headwater.store.schema import metadata
from tests.support.history import START, dag, daily
from tests.support.lived import contents, opened, sql, start_backfill_of
from tests.support.stocked import day, invoke, invoke_json, refusal

A, B = "test://clean/a", "test://clean/b"


def planned(played, before=None):
    with played.database.read() as tx:
        return plan_clean(tx, before or played.now, played.now)


def clean(played, plan=None):
    """By default, of all that has ended."""
    cleaning = Cleaning(played.database, "no-home", plan or planned(played))
    cleaning.carry_out()
    with played.database.read() as tx:
        assert verify(tx).breaches == ()
    return cleaning.removed


def days(played, dag_id):
    return [run.order_date.day for run in played.runs(dag_id)]


def event_ids(played):
    with played.database.read() as tx:
        return [
            row.id for row in tx.execute(metadata.tables["asset_event"].select().order_by("id"))
        ]


def test_every_table_has_one_decision_on_its_retention():
    decided = [table.name for each in Retention for table in tables_with(each)]
    assert sorted(decided) == sorted(metadata.tables), "Decide in store/retention.py."


def test_whatever_refers_to_history_goes_with_it_or_holds_it():
    followers = {
        "task_instance": tables_with(Retention.WITH_INSTANCE),
        "asset_event": tables_with(Retention.WITH_EVENT),
    }
    handled = {"callback", "run_gate", "run_parent", "task_instance", "asset_event", "delivery"}
    for table in metadata.sorted_tables:
        for target in (key.column.table.name for key in table.foreign_keys):
            assert table in followers.get(target, [table]), "Decide in store/retention.py."
            assert target != "dag_run" or table.name in handled, "See store/cleaning/runs.py."


def test_the_command_removes_old_history_with_its_logs(lived_url, home, monkeypatch):
    monkeypatch.setenv("HEADWATER_DB", lived_url)
    with opened(lived_url) as database, database.write() as tx:
        folders = {
            run.id: run_folder(str(home), run) for run in runs.search_runs(tx, GetRuns("orders"))
        }
        for folder in folders.values():
            Path(folder, "task_id=work").mkdir(parents=True)
            logs.append_log(tx, log_name(f"{folder}/attempt=1.log"), "here", 0, b"text", day(1))
    sql(lived_url, "INSERT INTO xcom SELECT id, 'key', '1' FROM task_instance")
    sql(lived_url, "INSERT INTO stored_state SELECT 'task', id, 'k', '1', NULL FROM task_instance")
    sql(lived_url, "UPDATE delivery SET state = 'dropped', reason = 'x' WHERE state = 'pending'")
    before = contents(lived_url)
    plan = invoke_json("db", "clean", "--before", "2024-03-08", "--dry-run")
    assert contents(lived_url) == before
    done = invoke_json("db", "clean", "--before", "2024-03-08")
    after = contents(lived_url)
    assert done["rows"] == plan["rows"]
    for table in ("dag_run", "task_instance", "asset_event"):
        assert len(before[table]) - len(after[table]) == done["rows"][table] > 5
    kept = {run[0] for run in after["dag_run"]} & folders.keys()
    assert {run for run, folder in folders.items() if Path(folder).exists()} == kept
    assert len(after["log"]) == len(after["log_piece"]) == len(kept) < len(folders)
    assert invoke_json("db", "verify")["ok"]
    [entry] = invoke_json("audit", "--action", "db clean")
    assert "2024-03-08" in entry["subject"]
    assert "nothing to remove" in invoke("db", "clean", "--before", "2024-03-08").output


def test_a_person_is_asked_first(lived_file, monkeypatch):
    monkeypatch.setattr(Invocation, "will_ask", lambda self, yes: not yes)
    before = contents(url := f"sqlite:///{lived_file}")
    result = CliRunner().invoke(main, ["db", "clean", "--older-than", "30d"], input="n\n")
    assert (result.exit_code, contents(url)) == (1, before)
    assert "Would remove" in result.output


def test_the_audit_log_is_cleaned_unless_it_is_to_be_kept(lived_file):
    invoke("variables", "set", "a", "b")
    invoke("db", "clean", "--before", "now", "--keep-audit")
    assert [each["action"] for each in invoke_json("audit")] == ["db clean", "variables set"]
    invoke("db", "clean", "--before", "now")
    assert [each["action"] for each in invoke_json("audit")] == ["db clean"]


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ((), 2, "Give either"),
        (("--older-than", "1d", "--before", "today"), 2, "Give either"),
        (("--older-than", "soon"), 1, "'soon'"),
        (("--older-than", "900000d"), 1, "'900000d'"),
        (("--before", "tomorrow"), 1, "in the future"),
    ],
)
def test_the_age_must_make_sense(lived_file, arguments, status, complaint):
    assert complaint in refusal("db", "clean", *arguments, status=status)


def test_the_clock_goes_on_and_repeats_no_date(history):
    played = history(daily("load", catchup=True))
    played.until(3)
    played.change(lambda tx: trigger_run(tx, TriggerRun("load", logical_date=day(5)), played.now))
    played.change(lambda tx: trigger_run(tx, TriggerRun("load", logical_date=day(6)), played.now))
    played.wait()
    clean(played)
    assert days(played, "load") == [3, 5, 6]
    played.until(7)
    assert days(played, "load") == [3, 5, 6, 4, 7]


def test_depends_on_past_still_holds(history):
    played = history(daily("load", catchup=True, task={"depends_on_past": True}))
    played.cue("load", "failed", on=3)
    played.until(5)
    clean(played)
    played.until(6)
    assert days(played, "load") == [2, 3, 4, 5, 6]
    assert played.states("load")[1:] == ["failed", "running", "running", "running"]


def test_pending_deliveries_keep_their_events_and_source_runs(history):
    played = history(daily("load", Asset(A)), dag("both", [Asset(A), Asset(B)]))
    played.until(4)
    assert not any(clean(played).values())
    played.post(B)
    with played.database.read() as tx:
        taken = deliveries.triggering_events(tx, played.runs("both")[0].id)
    assert [each.source_run.order_date.day for each in taken[:-1]] == [1, 2, 3, 4]


def test_a_kept_run_keeps_its_events_and_no_other_dag_gets_them_again(history):
    a, b = Asset(A), Asset(B)
    played = history(daily("load", a), dag("each", [a]), dag("both", [a, b]))
    played.until(3)
    played.post(B)
    played.until(4)
    played.post(B)
    played.until(5)
    played.post(B)
    played.wait()
    first = played.runs("both")[0]
    played.change(lambda tx: clear.clear_run(tx, first, played.now))
    played.wait()
    with played.database.read() as tx:
        before = deliveries.triggering_events(tx, first.id)
    clean(played, planned(played, day(5, 6)))
    assert days(played, "load") == [1, 2, 3, 5]
    assert days(played, "each") == [5]
    with played.database.read() as tx:
        assert deliveries.triggering_events(tx, first.id) == before
        assert replay.plan_replay(tx, replay.ReplayRequest("each", dropped=True)).events == ()
        assert undelivered_events(tx, "each", [ByUri(A)], None) == []


def test_a_run_that_is_cleared_after_the_plan_is_spared(history):
    played = history(daily("load", Asset(A)), dag("each", [Asset(A)]))
    played.until(3)
    plan, first = planned(played), played.runs("each")[0]
    played.change(lambda tx: clear.clear_run(tx, first, played.now))
    played.pause("each")
    request = replay.ReplayRequest("each", event_ids=(2,))
    played.change(lambda tx: replay.apply_replay(tx, replay.plan_replay(tx, request), played.now))
    clean(played, plan)
    assert (days(played, "load"), days(played, "each")) == ([1, 2, 3], [1, 3])
    assert event_ids(played) == [1, 2, 3]


def test_a_cycle_does_not_keep_all_of_history(history):
    played = history(dag("again", [Asset(A)], Asset(A)))
    played.post(A)
    played.wait("40m")
    clean(played)
    assert len(played.runs("again")) <= MAX_STEPS_UPSTREAM + 3


def waiter(delta):
    with DAG(
        "waiter", schedule="@daily", start_date=day(1), catchup=True, auto_register=False
    ) as made:
        ExternalTaskSensor(task_id="wait", external_dag_id="load", execution_delta=delta)
    return made


def test_runs_that_a_sensor_will_seek_are_kept(history):
    played = history(daily("load"), waiter(timedelta(0)))
    played.until(3)
    played.pause("waiter")
    played.until(6)
    clean(played)
    assert days(played, "load") == [4, 5, 6]
    played.unpause("waiter")
    played.wait()
    assert played.states("waiter") == ["success"] * 4


def test_runs_that_other_work_names_are_kept(history):
    played = history(daily("load"), dag("busy", None))
    played.until(8)
    played.pause("busy")
    busy, old = played.trigger("busy"), played.runs("load")

    def name_them(tx):
        gates.gate_run(tx, busy.id, old[0].id, [])
        kinship.note_parent(tx, old[1].id, busy.id, "work")
        kinship.note_parent(tx, old[6].id, old[7].id, "work")
        assignments.add_assignment(tx, Assignment(999, 1, old[5].id, "far", Order("a.py")), "")
        callbacks.owe_callback(tx, callbacks.Callback(0, old[2].id, day(30), "later"))
        xcoms.push_xcoms(tx, tasks.list_instances(tx, old[3].id)[0].id, {"mark": "1"}, False)
        [instance] = tasks.list_instances(tx, busy.id)
        tasks.move_instances(tx, [(instance, replace(instance, resuming=True))])
        tasks.keep_deferral(tx, instance.id, Deferral(DagWait("load", run_ids=(old[4].run_id,))))

    played.change(name_them)
    clean(played)
    assert days(played, "load") == [1, 2, 3, 4, 5, 6, 8]


def test_an_unfinished_backfill_keeps_its_runs(history):
    played = history(daily("load"))
    played.until(5)
    played.cue("load", takes="30d", on=3)
    played.change(lambda tx: start_backfill_of(tx, "load", 1, 3, played.now))
    played.wait()
    clean(played)
    assert days(played, "load") == [1, 2, 3, 5]


def test_repeats_are_still_known_by_version_and_by_key(history):
    played = history(dag("each", When(Asset(A), match="extra.shop")), dag("plain", [Asset(B)]))

    def post_once(tx):
        asset = require_asset(tx, B)
        return events.post_event(tx, asset, {}, played.now, idempotency_key="once").event.id

    first = played.change(post_once)
    played.post(B)
    for shop in ("north", "south", "east"):
        played.post(A, extra={"shop": shop}, version="v1")
        played.post(B)
        played.wait()
    assert clean(played)["asset_event"] == 3
    count = len(played.runs("each"))
    played.post(A, extra={"shop": "north"}, version="v1")
    assert len(played.runs("each")) == count
    assert played.change(post_once) == first
    played.wait("8d")
    clean(played)
    assert first not in event_ids(played)


def test_peers_are_sent_and_spared_the_same_events(history):
    played = history(dag("maker", None, Asset(A)))
    ids = [played.post(A) for _ in range(6)]
    peer = Peer("far", PeerKind.AIRFLOW_3, "http://far.test", (A,), (A,))

    def link(tx):
        peers.put_link(tx, PeerLink(peer, Direction.FORWARD, Position(START, ids[3])))
        peers.put_link(tx, PeerLink(peer, Direction.WATCH, Position(START, reached=played.now)))
        peers.keep_origin(tx, require_asset(tx, A).id, "theirs", ids[1], "far")

    played.change(link)
    played.wait("9d")
    clean(played)
    assert event_ids(played) == [ids[1], ids[4], ids[5]]


def test_old_versions_go_but_not_the_last_id(history):
    played = history(daily("load"))
    played.until(2)

    def edit(tx):
        old = dags.get_definition(tx, played.runs("load")[0].version_id)
        for text in ("one", "two", "three"):
            dags.keep_version(
                tx, replace(old, description=text), dags.keep_source(tx, text), day(1)
            )

    played.change(edit)
    removed = clean(played)
    assert (removed["dag_version"], removed["dag_source"]) == (2, 2)


def test_old_alerts_go_but_not_one_that_is_owed(history):
    played = history(daily("load", Asset(A, freshness="1h")))
    played.until(4)

    def alert(tx):
        for change_id in (1, 2):
            alerts.queue_alert(tx, change_id, "chat", tx.cipher.seal("json://x"), day(30))
        [sent, _] = alerts.list_alerts(tx, 2)
        alerts.update_alert(tx, replace(sent, state=AlertState.SENT, settled_at=day(2)))

    played.change(alert)
    assert clean(played)["alert"] == 1
    with played.database.read() as tx:
        assert [each.state for each in alerts.list_alerts(tx, 9)] == [AlertState.PENDING]
        assert len(freshness.list_changes(tx, A, 99)) == 2


def test_a_run_that_is_cleared_after_the_plan_still_has_its_past(history):
    played = history(daily("load", catchup=True, task={"depends_on_past": True}))
    played.until(5)
    second, third = played.runs("load")[1:3]
    played.change(
        lambda tx: apply_changes(tx, [mark.plan_run_mark(tx, second, RunState.FAILED, played.now)])
    )
    plan = planned(played)
    played.pause("load")
    played.change(lambda tx: clear.clear_run(tx, third, played.now))
    clean(played, plan)
    assert days(played, "load") == [1, 2, 3, 5]


def test_a_sensor_that_is_cleared_after_the_plan_finds_its_run(history):
    played = history(daily("load"), waiter(timedelta(0)))
    played.until(4)
    plan, second = planned(played), played.runs("waiter")[1]
    played.pause("waiter")
    played.change(lambda tx: clear.clear_run(tx, second, played.now))
    clean(played, plan)
    played.unpause("waiter")
    played.wait()
    assert (days(played, "load"), days(played, "waiter")) == ([2, 4], [1, 2, 4])
    assert played.states("waiter") == ["success"] * 3


def matching(history):
    played = history(dag("both", When(Asset(A) & Asset(B), match="data_date", on_pause="keep")))
    for number in (1, 2):
        played.post(A, on=number)
        played.post(B, on=number)
        played.wait()
    return played


@pytest.mark.parametrize("after_the_plan", [False, True])
def test_a_waiting_correction_keeps_what_its_value_took(history, after_the_plan):
    played = matching(history)
    played.pause("both")
    plan = planned(played) if after_the_plan else None
    played.post(A, on=1)
    clean(played, plan)
    played.unpause("both")
    assert [run.match_value[-1] for run in played.runs("both")] == ["1", "2", "1"]


def test_a_correction_never_goes_back_to_an_input_that_was_corrected(history):
    played = matching(history)
    corrected = played.post(A, on=1)
    played.post(A, on=3)
    played.post(B, on=3)
    played.wait()
    horizon, first = played.now, played.runs("both")[0]
    played.change(lambda tx: clear.clear_run(tx, first, played.now))
    played.wait()
    clean(played, planned(played, horizon))
    late = played.post(B, on=1)
    with played.database.read() as tx:
        taken = deliveries.triggering_events(tx, played.runs("both")[-1].id)
    assert [each.id for each in taken] == [corrected, late]


def test_a_kept_version_does_not_pass_for_the_last_one(history):
    played = history(dag("each", When(Asset(A), match="extra.shop")))

    def post_once(tx):
        asset, extra = require_asset(tx, A), {"shop": "north"}
        events.post_event(tx, asset, extra, played.now, version="v1", idempotency_key="once")

    played.change(post_once)
    for shop in ("north", "south"):
        played.post(A, extra={"shop": shop})
        played.wait()
    clean(played)
    count = len(played.runs("each"))
    played.post(A, extra={"shop": "north"}, version="v1")
    assert len(played.runs("each")) == count + 1


def test_logs_whose_runs_were_removed_from_another_machine_go_too(history, home):
    played = history(daily("load"))
    played.until(3)
    made = played.runs("load")
    files = [
        Path(run_folder(str(home), run), "task_id=work", "attempt=1.log")
        for run in (*made, replace(made[0], dag_id="of_another_store"))
    ]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
        for path in (file, file.parent, file.parent.parent):
            os.utime(path, (0, 0))
    files[1].touch()
    clean(played)
    command = ("db", "clean", "--older-than", "1d")
    assert played.command(*command, "--dry-run")["stray_logs"] == 1
    assert "Removed the logs of 1 run" in played.text(*command)
    assert [file.exists() for file in files] == [False, True, True, True]
