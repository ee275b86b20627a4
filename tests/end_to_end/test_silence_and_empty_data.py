"""Silence, empty data and retried POSTs: each trap beside its cure, with `up` killed midway."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from headwater.cli.main import main
from tests.support.project import PASSWORD
from tests.support.stage import Stage

HEAD = """
import os
from datetime import timedelta
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetAlias, AssetWatcher, Metadata, task

def note(name, line):
    with open(f"{os.environ['OUT']}/{name}", "a") as out:
        print(line, file=out)
"""
CONSUMERS = """
for name in ("unwatched", "watched", "unchecked", "bounded", "posted", "keyed"):
    with DAG(f"on_{name}", schedule=[Asset(f"t://{name}")]):
        EmptyOperator(task_id="use", outlets=[Asset(f"t://{name}/more")])
with DAG("further_on", schedule=[Asset("t://watched/more")]):
    EmptyOperator(task_id="use")
"""
PRODUCERS = """
def loader(name, *outlets, rows=(0,), **more):
    @task(task_id=name, outlets=[Asset(f"t://{each}") for each in outlets], **more)
    def load(ti):
        yield Metadata(Asset(f"t://{outlets[0]}"), {"rows": rows[ti.try_number - 1]})
    load()

with DAG("zero_rows"):
    loader("unchecked", "unchecked")
    loader("bounded", "bounded", "bystander",
           on_failure_callback=lambda context: note("failure", context["exception"]))
    loader("function", "function")
    EmptyOperator(task_id="empty", outlets=[Asset("t://bounded")])
    EmptyOperator(task_id="empty_function", outlets=[Asset("t://function")])

    @task(outlets=[AssetAlias("exports")])
    def aliased(name, outlet_events):
        outlet_events[AssetAlias("exports")].add(Asset(f"t://{name}"), {"rows": 0})
    aliased.override(task_id="alias")("bounded")
    aliased.override(task_id="alias_only")("in_no_file")
    aliased.override(task_id="alias_function")("function")

with DAG("checks_broken"):
    loader("function", "function", rows=(30,))

with DAG("few_rows"):
    loader("bounded", "bounded", rows=(0, 3), retries=1, retry_delay=timedelta(0))
    loader("function", "function", rows=(3,))
"""
CHECKS = """
def has_rows(event, ti):
    note("checked", ti.task_id)
    assert event.extra.get("rows"), "the table is empty"

Asset("t://function", checks=has_rows, warn_checks=[lambda event: event.extra.get("rows", 0) > 9])
with DAG("beside_the_checks"):
    EmptyOperator(task_id="unrelated")
"""
CALLBACK = """
def tell(alert):
    note("told", f"{alert.state} {alert.held_up}")

for _ in range(2):
    Asset("t://watched", on_alert=tell)
with DAG("beside_the_callback"):
    EmptyOperator(task_id="unrelated")
"""
WATCHER = """
import asyncio
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

class Feed(BaseEventTrigger):
    def serialize(self):
        return f"{__name__}.Feed", {}

    async def run(self):
        for key, rows in (("a", 1), ("a", 1), ("b", 0), ("c", 2)):
            yield TriggerEvent({"Idempotency-Key": key, "rows": rows})
        note("fed", "all")
        await asyncio.Event().wait()

feed = Asset("t://feed", watchers=[AssetWatcher("feed", Feed())], min={"payload.rows": 1})
with DAG("on_feed", schedule=[feed]):
    EmptyOperator(task_id="use")
"""
SETTINGS = """
[assets."t://watched"]
freshness = "{rule}"
alerts = ["json://127.0.0.1:{port}/written-secret", "$HOOK"]

[assets."t://bounded"]
min = {{ rows = 1 }}
warn_min = {{ rows = 10 }}

[assets."t://in_no_file"]
min = {{ rows = 1 }}
"""


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refused = self.path in self.server.down
        if not refused:
            self.server.received.setdefault(self.path, []).append(body)
        self.send_response(503 if refused else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Story(Stage):
    def lines(self, name):
        path = self.out / name
        return path.read_text().splitlines() if path.exists() else []

    def alerts(self):
        return self.command("alerts", "list")[::-1]

    def wait_for_alerts(self, *states):
        self.wait_for(
            lambda: [each["state"] for each in self.alerts()] == list(states), self.alerts
        )

    def send(self, name, key=None, **extra):
        return self.server.http.post(
            "/api/v1/datasets/events",
            json={"dataset_uri": f"t://{name}", "extra": extra},
            headers={} if key is None else {"Idempotency-Key": key},
            auth=("admin", PASSWORD),
        )

    def recorded(self, name):
        return self.command("events", "list", f"t://{name}")[::-1]

    def set_freshness(self, rule):
        text = SETTINGS.format(port=self.hook.server_port, rule=rule)
        self.write("headwater.toml", text)

    def before_the_restart(self):
        self.set_freshness("1s")
        self.start()
        self.trigger("zero_rows")
        self.send("posted")
        with ThreadPoolExecutor(6) as pool:
            self.racing = list(pool.map(lambda _: self.send("keyed", "day-1", n=1), range(6)))
        self.wait_for_runs("zero_rows", "failed")
        self.wait_for_alerts("sent", "pending", "sent")
        self.wait_for(lambda: "It is retried" in self.server.output() and self.lines("fed"))
        self.while_late = self.command("assets", "list"), self.alerts()
        self.first_output = self.server.output()

    def after_the_restart(self):
        self.start()
        self.hook.down.clear()
        self.wait_for_alerts(*["sent"] * 3)
        self.trigger("few_rows")
        self.send("posted")
        # With a rule of one second, an event would leave it late again at once.
        self.set_freshness("1h")
        self.wait_for_alerts(*["sent"] * 6)
        self.wait_for_runs("few_rows", "success")
        self.wait_for(lambda: len(self.lines("fed")) == 2)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    hook = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    hook.received, hook.down = {}, {"/environment-secret"}
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    with hook, closing(Story(tmp_path_factory.mktemp("traps"))) as story:
        story.hook = hook
        story.env["HOOK"] = f"json://127.0.0.1:{hook.server_port}/environment-secret"
        story.env["no_proxy"] = "127.0.0.1"
        files = (CONSUMERS, PRODUCERS, CHECKS, CALLBACK, WATCHER)
        for name, text in zip(("use", "make", "checks", "tell", "feed"), files, strict=True):
            story.write(f"{name}.py", HEAD + text)
        story.before_the_restart()
        story.server.kill()
        story.after_the_restart()
        yield story
        hook.shutdown()


def test_silence_is_seen_only_with_freshness(story):
    states = {row["name"]: row["freshness"] for row in story.while_late[0]}
    assert (states["t://unwatched"], states["t://watched"]) == (None, "late")
    assert story.run_states("on_unwatched") == story.run_states("on_watched") == []
    assert story.command("alerts", "list", "t://unwatched") == []
    assert story.first_output.count("Asset t://watched is late") == 1
    assert "is late" not in story.server.output()
    details = story.command("assets", "details", "t://watched")
    assert (details["freshness"], details["freshness_rule"]) == ("recovered", "at most 1h old")
    assert [each["state"] for each in details["freshness_history"]] == ["recovered", "late"]


def test_each_destination_hears_of_each_change_once_and_of_what_is_held_up(story):
    for path in ("/written-secret", "/environment-secret"):
        late, recovered = story.hook.received[path]
        assert (late["type"], recovered["type"]) == ("failure", "success")
        assert late["message"].endswith("never had an event. Held up: on_watched, further_on.")
    held_up = ("on_watched", "further_on")
    assert story.lines("told") == [f"late {held_up}", f"recovered {held_up}"]


def test_the_outbox_says_why_an_alert_waits(story):
    waiting = story.while_late[1][1]
    assert waiting["destination"] == "$HOOK"
    assert "503" in waiting["error"]


def test_alert_urls_are_nowhere_in_the_clear(story):
    files = [path.read_bytes() for path in story.home.rglob("*") if path.is_file()]
    shown = [story.while_late, story.command("assets", "details", "t://watched")]
    text = f"{files}{shown}{story.first_output}{story.server.output()}"
    assert "t://watched" in text
    assert "written-secret" not in text and "environment-secret" not in text


def test_zero_rows_wake_a_consumer_unless_a_check_stops_them(story):
    query = "SELECT task_id, state, reason FROM task_instance WHERE dag_id = 'zero_rows'"
    ended = {task_id: (state, reason) for task_id, state, reason in story.sql(query)}
    assert ended.pop("unchecked") == ("success", None)
    story.wait_for_runs("on_unchecked", "success")
    zero = "Asset 't://bounded' failed a check: rows is 0, and must be at least 1."
    assert ended.pop("bounded") == ended.pop("alias") == ("failed", zero)
    assert ended.pop("empty") == ("failed", zero.replace("is 0", "is missing from the extra"))
    assert ended.pop("alias_only")[1].endswith("rows is 0, and must be at least 1.")
    assert story.lines("failure") == [zero]
    assert story.recorded("bystander") == []
    assert sorted(ended) == ["alias_function", "empty_function", "function"]
    for state, reason in ended.values():
        assert state == "failed"
        assert reason.endswith("has_rows raised AssertionError: the table is empty.")
    assert sorted(story.lines("checked")) == sorted([*ended, "function"])
    for task_id, reason in (("bounded", zero), ("function", "the table is empty")):
        [log] = story.home.glob(f"logs/dag_id=zero_rows/*/task_id={task_id}/attempt=1.log")
        assert reason in log.read_text()


def test_a_failed_check_is_retried_and_a_warning_goes_on_the_event(story):
    query = "SELECT try_number FROM task_instance WHERE dag_id = 'few_rows' ORDER BY task_id"
    assert story.sql(query) == [(2,), (1,)]
    [bounded], [function] = story.recorded("bounded"), story.recorded("function")
    assert bounded["warnings"] == ["rows is 3, and should be at least 10"]
    assert function["warnings"] == ["<lambda> returned False"]
    story.wait_for_runs("on_bounded", "success")


def test_a_check_in_a_broken_file_is_not_passed_over(story):
    story.write("checks.py", f"{HEAD}raise RuntimeError('half edited'){CHECKS}")
    story.wait_for_status("beside_the_checks", "broken")
    story.trigger("checks_broken")
    story.wait_for_runs("checks_broken", "failed")
    [(reason,)] = story.sql("SELECT reason FROM task_instance WHERE dag_id = 'checks_broken'")
    assert "has_rows could not be run, as checks.py does not load" in reason


def test_a_posted_event_out_of_bounds_is_refused(story):
    response = story.send("bounded", rows="7")
    assert response.status_code == 422
    assert "rows is '7', not a number" in response.json()["detail"]
    arguments = ["events", "post", "t://bounded", "--extra", '{"rows": 0}']
    result = CliRunner().invoke(main, arguments, env={"HEADWATER_HOME": str(story.home)})
    assert result.exit_code == 1 and "must be at least 1" in result.stderr
    assert len(story.recorded("bounded")) == 1


def test_a_retried_post_runs_twice_unless_it_has_a_key(story):
    story.wait_for_runs("on_posted", "success", "success")
    answers = [*story.racing, story.send("keyed", "day-1", n=1)]
    assert {(each.status_code, each.text) for each in answers} == {(200, answers[0].text)}
    assert story.send("keyed", "day-1", n=2).status_code == 409
    assert story.send("posted", "day-1", n=1).status_code == 409
    assert story.send("keyed", "k" * 5000).status_code == 400
    assert len(story.recorded("keyed")) == 1
    story.wait_for_runs("on_keyed", "success")


def test_the_command_takes_a_key_too(story):
    arguments = ("events", "post", "t://keyed/more", "--idempotency-key", "once")
    assert story.command(*arguments)["id"] == story.command(*arguments)["id"]


def test_a_watcher_is_held_to_bounds_and_keys(story):
    assert [each["extra"]["payload"]["rows"] for each in story.recorded("feed")] == [1, 2]
    assert "payload.rows is 0, and must be at least 1" in story.first_output
