"""One `up` with TLS, JSON logs and OpenLineage, as a monitor sees it."""

import json
import queue
import signal
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.certificates import self_signed
from tests.support.project import PASSWORD, Project, wait_for

DAGS = """
    from datetime import timedelta

    from airflow.providers.standard.sensors.time_delta import WaitSensor
    from airflow.sdk import DAG, Asset, task

    raw, other = Asset("s3://lake/raw/orders"), Asset("other")
    clean = Asset("postgres://db/shop/public/orders")

    with DAG("cleaning", schedule=[raw]):

        @task(inlets=[raw], outlets=[clean], retries=1, retry_delay=timedelta(0))
        def tidy(ti):
            assert ti.try_number > 1, "not yet"

        tidy()

    with DAG("report", schedule=[clean]):

        @task
        def send():
            raise ValueError("no mail today")

        WaitSensor(task_id="nap", time_to_wait=timedelta(seconds=0.3), deferrable=True) >> send()

    with DAG("waiting", schedule=raw & other):
        task(task_id="never")(print)()
"""


@pytest.fixture(scope="module")
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.received.put((self.path, self.headers["Authorization"], body))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = queue.Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, receiver):
    with closing(Project(tmp_path_factory.mktemp("monitored"))) as project:
        project.write("shop.py", DAGS)
        certificate, key = self_signed(project.root)
        project.env |= {
            "HEADWATER_OPENLINEAGE_URL": f"http://127.0.0.1:{receiver.server_port}/marquez",
            "HEADWATER_OPENLINEAGE_API_KEY": "key",
            "NO_PROXY": "127.0.0.1",
        }
        flags = ["--tls-certificate", certificate, "--tls-key", key, "--log-format", "json"]
        up = project.up(*flags, wait=False)
        up.http.close()
        trust = ssl.create_default_context(cafile=certificate)
        url = up.url.replace("http", "https")
        up.http = httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60)
        up.wait_until_healthy()
        up.post("s3://lake/raw/orders", {"note": "kept out of logs"})
        project.wait_for_runs("report", "failed")
        yield up


def test_metrics_show_hand_offs_backlogs_and_slots(server):
    def scrape():
        text = server.http.get("/metrics", auth=("admin", PASSWORD)).text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        found = {(s.name.removeprefix("headwater_"), *s.labels.values()): s.value for s in samples}
        return found if found["runs_ended_total", "failed"] else None

    assert server.http.get("/metrics").status_code == 401
    values = wait_for(scrape, "the heartbeat that stores the tally")
    assert values["hand_off_seconds_count",] == values["hand_off_seconds_bucket", "600.0"] == 2
    assert values["hand_off_seconds_sum",] > 0
    assert (values["pending_deliveries", "waiting"], values["pending_deliveries", "report"]) == (
        1,
        0,
    )
    assert values["oldest_pending_delivery_age_seconds", "waiting"] > 0
    assert (values["slots",], values["slots_used",], values["events_total",]) == (32, 0, 2)
    assert (values["dags", "loaded"], values["scheduler_healthy",]) == (3, 1)


def test_every_log_line_is_json_and_holds_no_secret(server):
    wait_for(lambda: server.output().count('"run_ended"') == 2)
    lines = [json.loads(line) for line in server.output().splitlines()]
    assert all({"timestamp", "level", "logger", "message"} <= line.keys() for line in lines)
    errors = [(e["event"], e["dag_id"], e.get("task_id")) for e in lines if e["level"] == "error"]
    assert errors == [("task_ended", "report", "send"), ("run_ended", "report", None)]
    assert "hw_" not in server.output() and "kept out" not in server.output()


def test_lineage_tells_of_each_run_and_try(server, receiver):
    posts = [receiver.received.get(timeout=90) for _ in range(12)]
    assert {post[:2] for post in posts} == {("/marquez/api/v1/lineage", "Bearer key")}
    by_run = {}
    for _, _, event in posts:
        by_run.setdefault(event["run"]["runId"], []).append(event)
    stories = [
        (both[0]["job"]["name"], *(e["eventType"] for e in both)) for both in by_run.values()
    ]
    assert stories == [
        ("cleaning", "START", "COMPLETE"),
        ("cleaning.tidy", "START", "FAIL"),
        ("cleaning.tidy", "START", "COMPLETE"),
        ("report", "START", "FAIL"),
        ("report.nap", "START", "COMPLETE"),
        ("report.send", "START", "FAIL"),
    ]
    run, _, tidied, _, _, sent = (both[1] for both in by_run.values())
    for event in (run, tidied):
        assert [(d["namespace"], d["name"]) for d in event["inputs"] + event["outputs"]] == [
            ("s3://lake", "raw/orders"),
            ("postgres://db:5432", "shop.public.orders"),
        ]
    assert tidied["run"]["facets"]["parent"]["run"]["runId"] == run["run"]["runId"]
    assert "no mail today" in sent["run"]["facets"]["errorMessage"]["message"]


def test_health_fails_while_the_scheduler_is_stalled(server):
    def health():
        return server.http.get("/health")

    server.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: health().status_code == 503, "health to fail", pause_seconds=0.5)
        for path in ("/health", "/api/v1/health", "/api/v2/monitor/health"):
            report = server.http.get(path).json()
            assert report["metadatabase"]["status"] == "healthy"
            assert report["scheduler"]["status"] == "unhealthy"
    finally:
        server.process.send_signal(signal.SIGCONT)
    server.wait_until_healthy()
