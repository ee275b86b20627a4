import ast
import json
from urllib.parse import quote

from headwater.operations.log_pages import AttemptLog, read_page
from headwater.operations.log_sources import Log
from tests.support.shop import LOG, ORDERS, RATES, RUN_ID, ask, get, listed

RUN = f"/dags/load/dagRuns/{RUN_ID}"
FAILED_ID = RUN_ID.replace("03-01", "03-02")
EVERY_RUN = "/dags/~/dagRuns/~"


def test_filters_and_orders(api):
    cases = [
        ("/v1/dags", "dag_id", {}, ["Report", "load"]),
        ("/v1/dags", "dag_id", {"order_by": "-dag_id", "limit": 1}, ["load"]),
        ("/v1/dags", "dag_id", {"dag_id_pattern": "rEp_r"}, ["Report"]),
        ("/v2/dags", "dag_id", {"dag_id_pattern": "x|L%d"}, ["load"]),
        ("/v2/dags", "dag_id", {"dag_id_prefix_pattern": "rep"}, []),
        ("/v2/dags", "dag_id", {"tags": ["shop", "nightly"]}, ["Report", "load"]),
        ("/v2/dags", "dag_id", {"tags": ["shop", "nightly"], "tags_match_mode": "all"}, ["load"]),
        ("/v2/dags", "dag_id", {"owners": "ops", "paused": False}, ["load"]),
        ("/v2/dags", "dag_id", {"last_dag_run_state": "failed"}, ["load"]),
        ("/v2/dags", "dag_id", {"dag_run_end_date_gt": "2024-03-01T00:00:00Z"}, ["load"]),
        ("/v2/dags", "dag_id", {"asset_dependency": "bank"}, ["Report"]),
        ("/v2/dags", "dag_id", {"order_by": "-last_run_start_date"}, ["load", "Report"]),
        ("/v1/datasets", "uri", {"dag_ids": "load,other"}, [ORDERS]),
        ("/v1/datasets", "uri", {"order_by": "uri"}, [RATES, ORDERS]),
        ("/v2/assets", "uri", {"name_pattern": "ORD|!\\"}, [ORDERS]),
        ("/v2/assets", "uri", {"uri_prefix_pattern": "S3"}, []),
        ("/v2/assets", "uri", {"uri": RATES}, [RATES]),
        ("/v2/assets/aliases", "name", {}, ["daily"]),
        ("/v1/datasets/events", "id", {"order_by": "-timestamp"}, [2, 1]),
        ("/v1/datasets/events", "id", {"source_dag_id": "load", "dataset_id": 1}, [1]),
        ("/v2/assets/events", "id", {"order_by": "-source_task_id"}, [1, 2]),
        ("/v2/assets/events", "id", {"timestamp_gt": "2024-03-01T01:00:00 01:00"}, [2]),
        ("/v2/assets/events", "id", {"extra": ["rows=3", "region=eu"], "name_pattern": "ord"}, [1]),
        (f"/v1/dags/Report/dagRuns/{RUN_ID}/upstreamDatasetEvents", "id", {}, [1]),
        (f"/v2/dags/Report/dagRuns/{RUN_ID}/upstreamAssetEvents", "id", {}, [1]),
        ("/v1/dags/~/dagRuns", "dag_id", {"state": "success"}, ["load", "Report"]),
        ("/v1/dags/load/dagRuns", "state", {"order_by": "-execution_date"}, ["failed", "success"]),
        ("/v2/dags/~/dagRuns", "state", {"logical_date_gt": "2024-03-01T00:00:00Z"}, ["failed"]),
        ("/v2/dags/~/dagRuns", "dag_id", {"consuming_asset_pattern": "orders"}, ["Report"]),
        ("/v2/dags/load/dagRuns", "duration", {"duration_lte": 0, "offset": 1}, [0]),
        ("/v2/dags/load/dagRuns", "state", {"run_type": "asset_triggered"}, []),
        (f"/v1{EVERY_RUN}/taskInstances", "map_index", {"state": "failed"}, [0, 1]),
        (f"/v2{EVERY_RUN}/taskInstances", "dag_id", {"dag_id_pattern": "rep"}, ["Report"]),
        (f"/v2{RUN}/taskInstances", "task_id", {"operator": "Bash"}, ["publish"]),
        (
            f"/v1{RUN}/taskInstances/clean/listMapped",
            "map_index",
            {"order_by": "-map_index"},
            [1, 0],
        ),
        (f"/v2{EVERY_RUN}/taskInstances/~/xcomEntries", "key", {}, ["a/b", "return_value"]),
        (f"/v1{RUN}/taskInstances/extract/xcomEntries", "key", {"xcom_key": "a/b"}, ["a/b"]),
        (
            "/v1/dags/load/tasks",
            "task_id",
            {"order_by": "-task_id"},
            ["publish", "extract", "clean"],
        ),
        ("/v2/importErrors", "filename", {"filename_pattern": "broken"}, ["broken.py"]),
    ]
    for path, field, query, expected in cases:
        assert listed(api, path, field, **query) == expected, (path, query)


def test_every_documented_filter_and_order_can_be_asked(api):
    samples = {"string": "1", "integer": 1, "number": 1, "boolean": True}

    def sample(schema):
        schema = schema.get("items") or schema.get("anyOf", [schema])[0]
        if "enum" in schema:
            return schema["enum"][-1]
        if "format" in schema:
            return "2024-03-01T00:00:00Z"
        return "a=b" if "=" in schema.get("pattern", "") else samples[schema["type"]]

    names = {"dag_id": "load", "dag_run_id": RUN_ID, "task_id": "clean"}
    for path, item in get(api, "/openapi.json")["paths"].items():
        parameters = item.get("get", {}).get("parameters", ())
        query = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        if "offset" in query:
            path = path.removeprefix("/api").format(**names)
            orders = query.pop("order_by")["items"]["enum"][1::2]
            get(api, path, **{n: sample(schema) for n, schema in query.items() if n != "fields"})
            for start in range(0, len(orders), 10):
                get(api, path, order_by=orders[start : start + 10])


def test_a_total_counts_every_page(api):
    page = get(api, f"/v2{EVERY_RUN}/taskInstances", limit=2, offset=8)
    assert (len(page["task_instances"]), page["total_entries"]) == (1, 9)
    assert get(api, "/v1/datasets/events", offset=5) == {"dataset_events": [], "total_entries": 2}
    body = {"dag_ids": ["load"], "states": ["failed"], "page_limit": 1}
    for version in ("v1", "v2"):
        [run] = ask(api, "POST", f"/{version}/dags/~/dagRuns/list", body)["dag_runs"]
        assert run["dag_run_id"] == FAILED_ID
        found = ask(
            api, "POST", f"/{version}{EVERY_RUN}/taskInstances/list", {"task_ids": ["send"]}
        )
        assert found["total_entries"] == 1


def test_what_is_not_honoured_is_refused_by_name(api):
    moment = "2024-03-01T00:00:00Z"
    assert "updated_at_gte" in get(api, "/v1/dags/~/dagRuns", 400, updated_at_gte=moment)["detail"]
    assert get(api, "/v2/dags", 422, is_favorite=True)["detail"][0]["loc"] == [
        "query",
        "is_favorite",
    ]
    assert "'colour'" in get(api, "/v2/dags", 400, order_by="colour")["detail"]
    assert "colour" in get(api, "/v1/dags/load", 400, fields="colour")["detail"]
    assert "only once" in str(get(api, "/v2/dags", 422, limit=[1, 2]))
    assert "executor" in str(
        ask(api, "POST", f"/v2{EVERY_RUN}/taskInstances/list", {"executor": []}, 422)
    )
    assert "support note" in str(ask(api, "POST", "/v2/dags/load/dagRuns", {"note": "why"}, 422))
    assert "'load'" in get(api, "/v2/dags/lod", 404)["detail"]


def test_each_generation_has_its_own_words(api):
    assert get(api, "/v1/dags/Report/details", fields="schedule_interval,dataset_expression") == {
        "schedule_interval": {"__type": "CronExpression", "value": "Dataset"},
        "dataset_expression": {"all": [ORDERS, RATES]},
    }
    [orders, _] = get(api, "/v2/dags/Report/details")["asset_expression"]["all"]
    assert orders == {"asset": {"uri": ORDERS, "name": "orders", "group": "asset"}}
    assert get(api, f"/v1{RUN}")["execution_date"] == "2024-03-01T00:00:00+00:00"
    assert get(api, f"/v2{RUN}")["logical_date"] == "2024-03-01T00:00:00Z"
    dataset, asset = get(api, f"/v1/datasets/{quote(ORDERS, safe='')}"), get(api, "/v2/assets/1")
    assert (
        dataset["consuming_dags"][0]["dag_id"] == asset["scheduled_dags"][0]["dag_id"] == "Report"
    )
    assert asset["producing_tasks"][0]["task_id"] == "extract"
    assert (asset["last_asset_event"]["id"], asset["aliases"][0]["name"]) == (2, "daily")
    taken, waiting = listed(api, "/v2/assets/events", "created_dagruns")
    assert ([run["dag_id"] for run in taken], waiting) == (["Report"], [])
    [error] = get(api, "/v1/importErrors")["import_errors"]
    assert get(api, f"/v1/importErrors/{error['import_error_id']}") == error
    assert error["stack_trace"] == "broken.py:3: SyntaxError: no"


def test_a_mapped_task_needs_its_index(api):
    assert "is mapped" in get(api, f"/v2{RUN}/taskInstances/clean", 404)["detail"]
    assert get(api, f"/v2{RUN}/taskInstances/clean/1")["map_index"] == 1
    assert "not mapped" in get(api, f"/v2{RUN}/taskInstances/extract/listMapped", 404)["detail"]


def test_xcoms_are_text_on_v1_and_json_on_v2(api):
    path = f"{RUN}/taskInstances/extract/xcomEntries"
    assert get(api, f"/v1{path}/return_value")["value"] == "{'rows': 3}"
    assert get(api, f"/v2{path}/return_value", deserialize=True)["value"] == {"rows": 3}
    assert get(api, f"/v2{path}/a/b")["value"] == {"__type__": "set", "value": [1]}
    assert "user code" in get(api, f"/v2{path}/a/b", 400, deserialize=True)["detail"]


def test_a_log_in_each_form(api):
    def log(version, accept, tail="1"):
        path = f"/api/{version}{RUN}/taskInstances/extract/logs/{tail}"
        return api.get(path, headers={"Accept": accept})

    messages = [
        {"timestamp": "2024-03-01T00:00:01.000Z", "level": "info", "event": "Read 3 rows"},
        {"event": "printed é"},
    ]
    assert log("v1", "*/*").text == LOG
    assert ast.literal_eval(log("v1", "application/json").json()["content"]) == [("", LOG)]
    assert log("v2", "*/*").json() == {"content": messages, "continuation_token": None}
    assert log("v2", "*/*", f"1?token={LOG.index('printed')}").json()["content"] == messages[1:]
    assert list(map(json.loads, log("v2", "application/x-ndjson").text.splitlines())) == messages
    assert log("v2", "*/*", "2").status_code == 404


def test_pages_of_a_log_split_no_character_and_lose_none(database, tmp_path):
    text = "short\n" + "é" * 20 + "\nend"
    (path := tmp_path / "log").write_text(text, encoding="utf-8")
    log = AttemptLog(Log(database, str(path)), path.stat().st_size, is_over=True)
    pages = [read_page(log, 0, 9)]
    while not pages[-1].is_last:
        pages.append(read_page(log, pages[-1].next_offset, 9))
    assert (pages[0].text, "".join(page.text for page in pages)) == ("short\n", text)


def test_why_and_trace(api):
    why = get(api, "/headwater/dags/Report/why")
    assert (why["missing"], why["run_id"]) == ([RATES], None)
    failed = f"/headwater/dags/load/runs/{FAILED_ID}"
    assert get(api, f"{failed}/why")["root_cause"]["task_id"] == "clean"
    assert get(api, f"{failed}/tasks/publish/why")["root_cause"]["task_id"] == "clean"
    assert get(api, "/headwater/assets/why", asset="orders")["uri"] == ORDERS
    downstream = get(api, f"/headwater/dags/load/runs/{RUN_ID}/trace")["downstream"]
    assert [step["kind"] for step in downstream] == ["run", "event", "run"]
    assert get(api, "/headwater/events/1/trace")["upstream"][-1]["dag_id"] == "load"
