import json

import pytest

from headwater.store import secrets
from tests.support.shop import ORDERS, RUN_ID, ask, get, listed, shop
from tests.support.stocked import invoke_json

FAILED_ID = RUN_ID.replace("03-01", "03-02")
FAILED = f"/dags/load/dagRuns/{FAILED_ID}"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Each test changes a part of the store that no other reads."""
    with shop(tmp_path_factory.mktemp("shop")) as client:
        yield client


def names(answer):
    return [(each["task_id"], each["map_index"]) for each in answer["task_instances"]]


def test_pausing_one_dag_and_many(api):
    assert ask(api, "PATCH", "/v1/dags/load", {"is_paused": True}, update_mask="is_paused")[
        "is_paused"
    ]
    assert listed(api, "/v2/dags", "dag_id", paused=True) == ["load"]
    assert "dag_id_pattern" in ask(api, "PATCH", "/v2/dags", {"is_paused": False}, 400)["detail"]
    ask(api, "PATCH", "/v2/dags", {"is_paused": False}, dag_id_pattern="~")
    assert listed(api, "/v2/dags", "dag_id", paused=True) == []


def test_a_triggered_run_is_marked_and_queued_again(api):
    start, end = "2024-05-01T00:00:00Z", "2024-05-09T00:00:00Z"
    body = {"dag_run_id": "mine", "logical_date": start, "conf": {"a": 1}, "note": None}
    body |= {"data_interval_start": start, "data_interval_end": end}
    run = ask(api, "POST", "/v2/dags/Report/dagRuns", body)
    assert (run["state"], run["conf"], run["data_interval_end"]) == ("queued", {"a": 1}, end)
    assert (
        "'mine'"
        in ask(api, "POST", "/v1/dags/Report/dagRuns", {"execution_date": start}, 409)["detail"]
    )
    path = "/dags/Report/dagRuns/mine"
    assert ask(api, "PATCH", f"/v1{path}", {"state": "success"})["state"] == "success"
    assert ask(api, "PATCH", f"/v2{path}", {"state": "queued"})["end_date"] is None
    assert listed(api, f"/v2{path}/taskInstances", "state") == ["success"]


def test_clearing_and_marking_are_previewed_unless_told_otherwise(api):
    def states():
        return listed(api, f"/v2{FAILED}/taskInstances", "state")

    clear, before = "/v2/dags/load/clearTaskInstances", states()
    assert names(ask(api, "POST", clear, {})) == [("clean", 0), ("clean", 1), ("publish", -1)]
    some = {"dag_run_id": FAILED_ID, "only_failed": False, "task_ids": ["extract", ["clean", 1]]}
    assert names(ask(api, "POST", clear, some)) == [("extract", -1), ("clean", 1)]
    assert len(names(ask(api, "POST", clear, some | {"include_past": True}))) == 4
    assert len(names(ask(api, "POST", f"/v1{FAILED}/clear", {}))) == 4
    mark, clean = {"new_state": "success"}, f"{FAILED}/taskInstances/clean"
    assert names(ask(api, "PATCH", f"/v2{clean}/dry_run", mark)) == [("clean", 0), ("clean", 1)]
    ask(api, "PATCH", f"/v1{clean}/0", mark)
    by_date = mark | {"task_id": "publish", "execution_date": "2024-03-02T00:00:00Z"}
    assert names(ask(api, "POST", "/v1/dags/load/updateTaskInstancesState", by_date)) == [
        ("publish", -1)
    ]
    ask(api, "POST", clear, {"task_ids": [], "dry_run": False}, 422)
    assert "reset_dag_runs" in str(ask(api, "POST", clear, {"reset_dag_runs": False}, 422))
    assert states() == before == ["success", "failed", "failed", "upstream_failed"]

    assert names(ask(api, "PATCH", f"/v2{clean}/0", mark)) == [("clean", 0)]
    ask(api, "PATCH", f"/v2{clean}/0", mark, 409)
    assert states() == ["success", "success", "failed", None]
    assert len(listed(api, f"/v2{FAILED}/taskInstances/publish/dependencies", "reason")) == 1
    assert listed(api, f"/v1{clean}/0/dependencies", "reason") == []
    ask(api, "POST", clear, some | {"dry_run": False})
    assert (states(), get(api, f"/v2{FAILED}")["state"]) == (
        [None, "success", None, None],
        "queued",
    )


def test_a_deleted_queued_event_is_dropped_with_a_reason_and_can_be_replayed(api):
    [queued] = get(api, "/v1/dags/Report/datasets/queuedEvent")["queued_events"]
    assert get(api, f"/v1/dags/Report/datasets/queuedEvent/{ORDERS}") == queued
    ask(api, "DELETE", "/v2/assets/2/queuedEvents", status=404)
    ask(api, "DELETE", "/v2/assets/1/queuedEvents", status=404, before=queued["created_at"])
    ask(api, "DELETE", "/v2/dags/Report/assets/1/queuedEvents", status=204)
    [delivery] = invoke_json("events", "list")[0]["deliveries"]
    assert (delivery["state"], delivery["reason"]) == ("dropped", "admin deleted it from the queue")
    assert get(api, "/v2/dags/Report/assets/queuedEvents")["total_entries"] == 0
    get(api, f"/v1/datasets/queuedEvent/{ORDERS}", 404)

    replay = {"dag_id": "Report", "dropped": True}
    assert ask(api, "POST", "/headwater/replay", replay | {"dry_run": True})["event_ids"] == [2]
    assert listed(api, "/v2/assets/1/queuedEvents", "dag_id") == []
    ask(api, "POST", "/headwater/replay", replay)
    assert listed(api, "/v2/assets/1/queuedEvents", "dag_id") == ["Report"]


def test_a_backfill_is_previewed_paused_and_cancelled(api):
    body = {
        "dag_id": "load",
        "from_date": "2024-04-01T00:00:00Z",
        "to_date": "2024-04-02T00:00:00Z",
    }
    assert ask(api, "POST", "/v2/backfills/dry_run", body)["total_entries"] == 2
    made = ask(api, "POST", "/v2/backfills", body | {"dag_run_conf": {"a": 1}})
    assert get(api, "/v2/backfills", dag_id="load")["backfills"] == [made]
    assert (made["dag_run_conf"], made["completed_at"]) == ({"a": 1}, None)
    assert ask(api, "PUT", "/v2/backfills/1/pause")["is_paused"]
    assert ask(api, "PUT", "/v2/backfills/1/cancel")["completed_at"]
    reasons = listed(api, "/v2/dags/load/dagRuns", "reason", run_type="backfill", state="failed")
    assert reasons == ["Its backfill was cancelled."] * 2
    ask(api, "PUT", "/v2/backfills/1/unpause", status=409)


def test_secret_variables_are_masked_and_survive_a_round_trip(api):
    stored = {
        "plain": '{"a":  1}',
        "db_password": "hunter2",
        "nested/json": '{"user": "me", "deep": [{"api_key": 12345}]}',
        "address": "postgres://me:hunter2@db/x",
    }
    for key, value in stored.items():
        ask(api, "POST", "/v2/variables", {"key": key, "value": value}, 201)
        shown = get(api, f"/v1/variables/{key}")
        ask(api, "PATCH", f"/v1/variables/{key}", shown | {"description": "edited"})
    assert listed(api, "/v2/variables", "value") == [
        "postgres://me:***@db/x",
        "***",
        '{"user": "me", "deep": [{"api_key": "***"}]}',
        '{"a":  1}',
    ]
    with api.store.database.read() as tx:
        assert {key: secrets.get_variable(tx, key).value for key in stored} == stored
    ask(api, "POST", "/v2/variables", {"key": "plain", "value": 1}, 409)
    assert ask(api, "POST", "/v1/variables", {"key": "plain", "value": [1]})["value"] == "[1]"
    ask(api, "DELETE", "/v2/variables/plain", status=204)
    get(api, "/v2/variables/plain", 404)


def test_a_connections_secrets_are_never_returned_and_survive_an_edit(api):
    extra = {"region": "eu", "keyfile_dict": {"id": "hunter2"}, "inner": '{"token": "hunter2"}'}
    body = {"connection_id": "db", "conn_type": "pg", "schema": "s", "password": "hunter2"}
    shown = ask(api, "POST", "/v2/connections", body | {"extra": json.dumps(extra)}, 201)
    edit = shown | {"extra": shown["extra"].replace("eu", "us"), "port": 5432}
    answers = [shown, ask(api, "PATCH", "/v2/connections/db", edit)]
    answers += [get(api, f"/{v}/connections{one}") for v in ("v1", "v2") for one in ("", "/db")]
    assert "hunter2" not in str(answers)
    ask(api, "PATCH", "/v1/connections/db", {"host": "h", "port": 1}, update_mask="host")
    with api.store.database.read() as tx:
        kept = secrets.get_connection(tx, "db")
    assert (kept.password, kept.schema, kept.port, kept.host) == ("hunter2", "s", 5432, "h")
    assert json.loads(kept.extra) == extra | {"region": "us"}
    ask(api, "POST", "/v1/connections", body, 409)


def test_pools(api):
    assert ask(api, "POST", "/v2/pools", {"name": "db", "slots": 2}, 201)["open_slots"] == 2
    ask(api, "POST", "/v1/pools", {"name": "db", "slots": 2}, 409)
    assert ask(api, "PATCH", "/v2/pools/db", {"pool": "db", "slots": -1})["open_slots"] == -1
    ask(api, "PATCH", "/v1/pools/db", {"name": "other"}, 400)
    assert listed(api, "/v1/pools", "name") == ["default_pool", "db"]
    ask(api, "DELETE", "/v1/pools/default_pool", status=400)
    ask(api, "DELETE", "/v1/pools/db", status=204)


def test_each_bulk_action_is_done_whole_or_reported(api):
    def pools(action, *names, **options):
        entities = [{"name": name, "slots": 5} for name in names]
        body = {"actions": [{"action": action, "entities": entities, **options}]}
        return ask(api, "PATCH", "/v2/pools", body)[action]

    assert pools("create", "a")["success"] == ["a"]
    assert pools("create", "b", "a")["errors"][0]["status_code"] == 409
    assert pools("update", "b")["errors"][0]["status_code"] == 404
    assert pools("create", "b", "a", action_on_existence="skip")["success"] == ["b"]
    assert pools("create", "a", action_on_existence="overwrite")["success"] == ["a"]
    assert pools("delete", "a", "b", "c", action_on_non_existence="skip")["success"] == ["a", "b"]
    kinds = {
        "variables": {"key": "x", "value": 1},
        "connections": {"connection_id": "x", "conn_type": "t"},
    }
    for kind, entity in kinds.items():
        actions = [{"action": name, "entities": [entity]} for name in ("create", "update")]
        body = {"actions": [*actions, {"action": "delete", "entities": ["x"]}]}
        done = ask(api, "PATCH", f"/v2/{kind}", body)
        assert list(done.values()) == [{"success": ["x"], "errors": []}] * 3
