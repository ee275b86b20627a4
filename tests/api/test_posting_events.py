import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.limits import MAX_BODY_BYTES, MAX_EXTRA_BYTES
from headwater.operations.logins import ensure_admin
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.leases import Lease, write_lease
from tests.support.served import serving
from tests.support.stocked import StockedStore, invoke_json, isolate

PATH = "/api/v1/datasets/events"
URI = "s3://shop/orders"
LOGIN = ("admin", "pässword:1")


@pytest.fixture
def stocked(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    store = StockedStore()
    schedule, assets = Schedule(condition=ByUri(URI)), (AssetDefinition(URI, URI),)
    store.add(DagDefinition("finance", "f.py", schedule=schedule, assets=assets))
    with closing(store.database):
        with store.database.write() as tx:
            ensure_admin(tx, LOGIN[1])
        yield store


@pytest.fixture
def client(stocked):
    with serving(stocked.database, stocked.settings) as client:
        yield client


def test_an_event_is_recorded_and_answered_as_on_airflow_2(client):
    body = {"dataset_uri": "S3://shop/orders/", "extra": {"rows": 3}}
    answer = client.post(PATH, json=body, auth=LOGIN).json()
    [event] = invoke_json("events", "list")
    assert answer == {
        "id": 1,
        "dataset_id": 1,
        "dataset_uri": URI,
        "extra": {"rows": 3, "from_rest_api": True},
        "data_date": None,
        "version": None,
        "warnings": [],
        "timestamp": event["timestamp"],
        "created_dagruns": [],
        "source_dag_id": None,
        "source_task_id": None,
        "source_run_id": None,
        "source_map_index": -1,
    }
    assert event["deliveries"][0]["state"] == "pending"


def test_only_the_current_password_gets_in(client, stocked):
    def status(**options):
        return client.post(PATH, json={"dataset_uri": URI}, **options).status_code

    assert status(auth=LOGIN) == 200
    assert status() == status(auth=("admin", "")) == status(auth=("root", LOGIN[1])) == 401
    assert status(headers={"Authorization": "Basic !"}) == 401
    assert status(auth=LOGIN, headers={"Origin": "https://example.com"}) == 403
    with stocked.database.write() as tx:
        ensure_admin(tx, "changed")
    assert (status(auth=LOGIN), status(auth=("admin", "changed"))) == (401, 200)


def test_a_generated_password_is_given_only_once(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    with closing(StockedStore().database) as database, database.write() as tx:
        assert len(ensure_admin(tx, None)) == 24
        assert ensure_admin(tx, None) is None


def test_an_unknown_uri_names_the_nearest(client):
    response = client.post(PATH, json={"dataset_uri": "s3://shop/order"}, auth=LOGIN)
    assert (response.status_code, response.json()["title"]) == (404, "Dataset not found")
    assert f"nearest known one is '{URI}'" in response.json()["detail"]


def test_a_malformed_body_is_refused_and_records_nothing(client):
    def with_extra(text):
        return f'{{"dataset_uri": "{URI}", "extra": {text}}}'

    complaints = {
        "": "body: Field required",
        "{": "not JSON",
        b"\xff\xff\xff": "not valid Unicode",
        "[]": "must be a JSON object",
        "{}": "dataset_uri: Field required",
        '{"dataset_uri": 1}': "dataset_uri: Input should be a valid string",
        '{"dataset_url": "x"}': "Did you mean 'dataset_uri'?",
        '{"dataset_uri": "a\\u0000"}': "NUL",
        '{"dataset_uri": "airflow://x"}': "airflow",
        with_extra("[]"): "extra: Input should be a valid dictionary",
        with_extra('{"n": 1e999}'): "JSON does not have",
        with_extra('{"s": "\\ud800"}'): "not valid Unicode",
        with_extra('{"a":' * 101 + "1" + "}" * 101): "nested deeper",
        with_extra("[" * 100_000): "nested deeper",
        with_extra(json.dumps({"s": "x" * MAX_EXTRA_BYTES})): "past the limit",
    }
    for body, complaint in complaints.items():
        response = client.post(PATH, content=body, auth=LOGIN)
        status = {"nested deeper": 422, "past the limit": 413}.get(complaint, 400)
        assert response.status_code == status, body[:80]
        assert complaint in response.json()["detail"]
    assert client.post(PATH, content=b" " * (MAX_BODY_BYTES + 1), auth=LOGIN).status_code == 413
    assert invoke_json("events", "list") == []


def test_health_needs_a_live_scheduler_that_has_loaded_the_dags(client, stocked):
    def status(age_seconds, ready):
        beat = datetime.now(UTC) - timedelta(seconds=age_seconds)
        with stocked.database.write() as tx:
            write_lease(tx, Lease("holder", "host", 1, beat, ready, "", 32))
        return client.get("/health").status_code

    assert client.get("/health").status_code == 503
    assert [status(0, False), status(0, True), status(600, True)] == [503, 200, 503]
    assert client.get("/docs", auth=LOGIN).status_code == 404


def test_a_store_that_is_away_gives_503_without_naming_it(stocked, tmp_path):
    database = Database(f"sqlite:///{tmp_path}/gone/store.db", Cipher("key", tmp_path / "key"))
    with serving(database, stocked.settings) as client:
        response = client.post(PATH, json={"dataset_uri": URI}, auth=LOGIN)
        assert response.status_code == client.get("/health").status_code == 503
    assert "store.db" not in response.text
