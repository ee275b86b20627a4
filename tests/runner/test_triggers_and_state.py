"""Triggers, watchers, loops and state stores, under a real `headwater up`."""

import pytest

from tests.support.notes import noted, noting

WAITS = """
import asyncio, datetime as dt
from airflow.sdk import DAG, Asset, AssetWatcher, BaseOperator, Metadata, Variable
from airflow.sdk import task, task_group
from airflow.triggers.base import BaseEventTrigger, TaskSkippedEvent, TriggerEvent
from notes import note

ONCE = dict(schedule="@once", start_date=dt.datetime(2024, 3, 1))

class Acts(BaseEventTrigger):
    def __init__(self, act):
        super().__init__()
        self.act = act

    def serialize(self):
        return "dags.waits.Acts", {"act": self.act}

    async def run(self):
        if self.act == "fire":
            print("in the trigger of", self.task_instance.task_id)
            yield TriggerEvent({"on": dt.date(2024, 3, 1), "by": await Variable.aget("who")})
        if self.act == "skip":
            yield TaskSkippedEvent()
        if self.act == "raise":
            raise OSError("the queue is down")
        if self.act == "count" and (seen := self.asset_state_store.get("seen", 0)) < 2:
            yield TriggerEvent(seen)
            self.asset_state_store.set("seen", seen + 1)
            return
        await asyncio.sleep(3600)

    async def on_kill(self):
        note("trigger_killed", self.task_instance.task_id)

class Waits(BaseOperator):
    def execute(self, context):
        context["ti"].xcom_push("before", 1)
        self.defer(trigger=Acts(self.task_id), method_name="woken", kwargs={"kept": (1, 2)})

    def woken(self, context, event, kept):
        ti = context["ti"]
        note("woken", [repr(event), repr(kept), ti.xcom_pull(key="before"), ti.try_number])

with DAG("waits", **ONCE):
    for act in ("fire", "skip", "raise"):
        Waits(task_id=act)
    Waits(task_id="hang", execution_timeout=dt.timedelta(seconds=8))

inbox = Asset("inbox", watchers=[AssetWatcher("counter", Acts("count"))])
with DAG("watching", schedule=[inbox], max_active_runs=1):
    task(task_id="read")(
        lambda triggering_asset_events: note("watched", triggering_asset_events[inbox][0].extra)
    )()

with DAG("looping", **ONCE):
    @task
    def step(loop):
        return loop.index

    @task
    def echo(ti):
        return ti.xcom_pull("body.step") * 10

    @task_group
    def body():
        step() >> echo()

    @task
    def afterwards(ti):
        note("looped", ti.xcom_pull("body.echo"))

    body.loop(max_iterations=3) >> afterwards()

stock, late = Asset("stock"), Asset("s3://shop/late")
with DAG("stores", **ONCE):
    @task(retries=1, retry_delay=dt.timedelta(0))
    def resume(task_state_store):
        if (job := task_state_store.get("job")) is None:
            task_state_store.set("job", {"id": 7})
            raise OSError
        Variable.set("job", job, serialize_json=True)

    @task(outlets=[stock], max_active_tis_per_dag=1)
    def count(n, asset_state_store, task, expanded_ti_count):
        asset_state_store.set("total", asset_state_store[stock].get("total", 0) + n)
        task.outlets.append(late)
        yield Metadata(stock, {"n": n, "odd": n % 2 == 1, "of": int(expanded_ti_count)})

    @task(inlets=[stock])
    def read(job, inlet_events, asset_state_store, dag_run):
        ns = lambda events: [event.extra["n"] for event in events]
        second = inlet_events[stock][1].timestamp
        note("stores", {
            "job": job,
            "total": asset_state_store.get("total"),
            "last": inlet_events[0][-1].extra,
            "newest": ns(inlet_events[stock].ascending(False).limit(2)),
            "after": ns(inlet_events[stock].after(second.isoformat())),
            "before": ns(inlet_events[stock].before(second)),
            "odd": ns(inlet_events[stock].extra("odd", "true").limit(2)),
            "done": [ti.task_id for ti in dag_run.get_task_instances("success")],
        })

    resume() >> count.expand(n=[1, 2, 3]) >> read("{{ var.json.job.id }}")
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    env = {"AIRFLOW_VAR_WHO": "Ada"}
    with noting(tmp_path_factory.mktemp("running"), {"waits.py": WAITS}, env) as project:
        yield project


def test_a_trigger_in_a_dag_file_wakes_its_task_and_writes_to_its_log(running):
    event = "{'on': datetime.date(2024, 3, 1), 'by': 'Ada'}"
    assert noted(running, "woken") == [[event, "(1, 2)", 1, 1]]
    logs = [path.read_text() for path in running.home.rglob("*.log")]
    (log,) = [text for text in logs if "in the trigger of fire" in text]
    assert log.index("Starting try 1") < log.index("in the trigger") < log.index("Resuming try 1")


def test_a_trigger_may_end_or_fail_its_task(running):
    running.wait_for_task("waits", "skip", "skipped")
    running.wait_for_task("waits", "raise", "failed")


def test_a_watcher_keeps_its_place_in_the_assets_state(running):
    assert noted(running, "watched", 2) == [{"from_trigger": True, "payload": n} for n in (0, 1)]


def test_state_stores_and_the_queries_of_inlet_events(running):
    assert noted(running, "stores")[0] == {
        "job": "7",
        "total": 6,
        "last": {"n": 3, "odd": True, "of": 3},
        "newest": [3, 2],
        "after": [2, 3],
        "before": [1, 2],
        "odd": [1, 3],
        "done": ["resume", "count", "count", "count"],
    }


def test_a_loops_task_is_pulled_by_iteration_inside_it_and_whole_outside(running):
    assert noted(running, "looped") == [[10, 20, 30]]


def test_an_outlet_added_while_the_task_runs_gets_its_event(running):
    noted(running, "stores")
    query = "SELECT count(*) FROM dataset_event e JOIN dataset d ON d.id = e.dataset_id"
    assert running.sql(f"{query} WHERE d.uri = 's3://shop/late'") == [(3,)]


def test_the_execution_timeout_ends_a_deferral_and_kills_its_trigger(running):
    running.wait_for_task("waits", "hang", "failed")
    assert noted(running, "trigger_killed") == ["hang"]
