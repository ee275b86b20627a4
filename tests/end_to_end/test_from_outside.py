"""Posting an event over HTTP, and reading the store with plain SQL.

Checked against Airflow 2.11.2, which answers 403 to a missing or wrong login, and names no nearest
URI. The accepted event and the rows were also checked on 3.4.0, by its own endpoint and tables.
"""

import pytest

from tests.support.project import PASSWORD

EVENTS = "/api/v1/datasets/events"
ADMIN = ("admin", PASSWORD)
URI = "test://refused_2/a"


def test_a_posted_event_starts_the_consumer(stage, generation):
    uri = f"test://posted_{generation}/a"
    accepted = stage.server.post(uri, {"rows": 3})
    (note,) = stage.wait_for_notes(f"posted_{generation}", 1)
    (event,) = note["events"]
    for each in (accepted, event):
        assert each["extra"] == {"rows": 3, "from_rest_api": True}
        source = [each[f"source_{name}"] for name in ("dag_id", "task_id", "run_id", "map_index")]
        assert source == [None, None, None, -1]
    assert accepted["dataset_uri"] == uri


@pytest.mark.parametrize(
    ("auth", "body", "status"),
    [
        pytest.param(None, {"dataset_uri": URI}, 401, id="no login"),
        pytest.param(("admin", "wrong"), {"dataset_uri": URI}, 401, id="wrong password"),
        pytest.param(ADMIN, {"extra": {}}, 400, id="no uri"),
        pytest.param(ADMIN, {"dataset_uri": URI, "extra": [1]}, 400, id="extra is a list"),
        pytest.param(ADMIN, [URI], 400, id="not an object"),
    ],
)
def test_a_refused_request_records_nothing(stage, auth, body, status):
    assert stage.server.http.post(EVENTS, json=body, auth=auth).status_code == status
    assert stage.events(URI) == []


def test_an_unknown_uri_is_answered_with_the_nearest_known_one(stage):
    body = {"dataset_uri": "test://refuzed_2/a"}
    response = stage.server.http.post(EVENTS, json=body, auth=ADMIN)
    assert (response.status_code, response.json()["title"]) == (404, "Dataset not found")
    assert URI in response.json()["detail"]


def test_plain_sql_reads_events_and_runs(stage, generation):
    producer, consumer = f"queried_producer_{generation}", f"queried_{generation}"
    run_id = stage.trigger(producer)
    stage.wait_for_runs(producer, "success")
    stage.wait_for_runs(consumer, "success")
    events = stage.sql(
        "SELECT source_dag_id, source_task_id, source_run_id FROM dataset_event"
        " JOIN dataset ON dataset.id = dataset_event.dataset_id"
        " WHERE uri = :uri AND timestamp BETWEEN '2024-01-01' AND '2200-01-01'",
        uri=f"test://{consumer}/a",
    )
    assert events == [(producer, "make", run_id)]
    runs = stage.sql(
        "SELECT dag_id, run_type, state FROM dag_run WHERE dag_id IN (:p, :c) ORDER BY id",
        p=producer,
        c=consumer,
    )
    kind = "dataset_triggered" if generation == "2" else "asset_triggered"
    assert runs == [(producer, "manual", "success"), (consumer, kind, "success")]
