"""One `headwater up`, whose tasks write down what they see.

The expected XCom pulls and date formats are what Airflow 2.11.2 and 3.4.0 give.
"""

import email
import email.policy
import json
from contextlib import closing

import pytest
from aiosmtpd.controller import Controller

from tests.support.project import Project, free_port

NOTES = """
import json, os

def note(name, value):
    with open(f"{os.environ['OUT']}/{name}", "a") as file:
        file.write(json.dumps(value, default=str) + "\\n")
"""

IMPORTS = {
    "2": """
from airflow import DAG
from airflow.datasets import Dataset as Asset
from airflow.datasets.metadata import Metadata
from airflow.decorators import task
from airflow.operators.python import PythonOperator
""",
    "3": """
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Metadata, task
""",
}

BOTH = """
import dataclasses, sys, pendulum
from notes import note

DAYS = dict(
    schedule="@daily", catchup=True, max_active_runs=1,
    start_date=pendulum.datetime(2024, 3, 1), end_date=pendulum.datetime(2024, 3, 2),
)
orders = Asset("s3://shop/orders_V")

@dataclasses.dataclass
class Total:
    cents: int

with DAG("pull_V", schedule="@once", start_date=pendulum.datetime(2024, 3, 1)):
    @task
    def a(ti=None):
        ti.xcom_push("k", "{{ 1 + 1 }}")
        return "A"

    @task
    def m(x):
        return None if x == 2 else x * 10

    @task
    def look(total, text, ti=None):
        pulls = {
            "any": ti.xcom_pull(),
            "any key": ti.xcom_pull(key="k"),
            "listed": ti.xcom_pull(["none", "a"]),
            "mapped": ti.xcom_pull("m"),
            "one wide": ti.xcom_pull("one"),
            "index": ti.xcom_pull("m", map_indexes=2),
            "indexes": ti.xcom_pull("m", map_indexes=[2, 1, 0]),
            "no index": ti.xcom_pull("m", map_indexes=None),
            "default": ti.xcom_pull("a", map_indexes=0, default=7),
            "arguments": [total == Total(5), text],
        }
        note("pull_V", pulls)

    total = task(task_id="total")(lambda: Total(5))()
    none = task(task_id="none")(lambda: None)()
    first = a()
    [m.expand(x=[1, 2, 3]), m.override(task_id="one").expand(x=[5]), none, total] >> first
    look(total, first["k"])

with DAG("producer_V", **DAYS):
    @task(outlets=[orders])
    def load(**context):
        keys = ["ds", "ts_nodash_with_tz", "data_interval_end", "task_instance_key_str"]
        keys += ["prev_data_interval_start_success", "prev_ds", "next_ds", "tomorrow_ds_nodash"]
        note("dates_V", [str(context.get(key)) for key in keys])
        yield Metadata(orders, {"day": context["ds"], "text": "{{ 1 + 1 }}"})
        return context["ds"]

    load()

def consume(day, extra, ti, triggering_asset_events, triggering_dataset_events, inlet_events):
    event = triggering_asset_events[orders][0]
    note("consume_V", {
        "day": day,
        "extra": extra,
        "keys": [[key.uri for key in triggering_asset_events], list(triggering_dataset_events)],
        "source": [event.source_dag_id, event.source_task_id, event.source_map_index],
        "same": event == triggering_dataset_events[orders.uri][0] == inlet_events[orders][0],
        "unknown": [triggering_dataset_events["x"], Asset("x") in triggering_asset_events],
        "result": event.source_task_instance.xcom_pull(),
        "prior": bool(ti.xcom_pull("load", dag_id="producer_V", include_prior_dates=True)),
    })

with DAG("consumer_V", schedule=[orders], start_date=DAYS["start_date"], max_active_runs=1):
    FIRST = "(triggering_asset_events.values() | first | first)"
    PythonOperator(task_id="consume", python_callable=consume, inlets=[orders], op_kwargs={
        "day": "{{ %s.source_dag_run.logical_date }}" % FIRST,
        "extra": "{{ %s.extra.text }}" % FIRST,
    })

with DAG("exit_V", schedule="@once", start_date=DAYS["start_date"]):
    PythonOperator(task_id="leave", python_callable=lambda: sys.exit(0))
"""

CALLBACKS = """
import datetime as dt, os, signal, time
from airflow.exceptions import AirflowSkipException
from airflow.sdk import DAG, BaseNotifier, Connection, DeadlineAlert, DeadlineReference, task
from airflow.sdk.definitions.callback import AsyncCallback
from notes import note

ONCE = dict(schedule="@once", start_date=dt.datetime(2024, 3, 1))

def noting(kind):
    def callback(context):
        ti = context["ti"]
        note(ti.task_id, [kind, ti.try_number, ti.state, context.get("exception")])
    return callback

class Say(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        self.text = text

    def notify(self, context):
        note("said", self.text)

ARGS = {
    f"on_{kind}_callback": [lambda context: 1 / 0, noting(kind)]
    for kind in ("execute", "success", "failure", "retry", "skipped")
} | {"retry_delay": dt.timedelta(0)}

say = Say("{{ dag.dag_id }} {{ reason }} {{ ti.task_id }} {{ dag_run.state }}")

with DAG("well", **ONCE, default_args=ARGS, on_success_callback=say):
    @task(retries=1)
    def flaky(ti):
        assert ti.try_number > 1, "not yet"

    @task
    def idle():
        raise AirflowSkipException

    flaky() >> idle()

with DAG("badly", **ONCE, default_args=ARGS, on_failure_callback=say):
    @task(retries=1, email="ops@example.com; lead@example.com")
    def broken():
        raise ValueError("<b>" + Connection.get("shop").password)

    broken()
    broken.override(task_id="quiet", retries=0, email_on_failure=False)()

with DAG("lost", **ONCE, default_args=ARGS):
    @task(email=["lost@example.com"])
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    killed()

async def overdue(context, team):
    note("overdue", [team, context["dag_run"]["dag_id"], context["dag_run"]["state"]])

alert = DeadlineAlert(
    DeadlineReference.DAGRUN_QUEUED_AT,
    dt.timedelta(milliseconds=1),
    AsyncCallback(overdue, kwargs={"team": "ops"}),
)
with DAG("late", **ONCE, deadline=alert):
    @task
    def dawdle():
        while not os.path.exists(os.environ["OUT"] + "/overdue"):
            time.sleep(0.02)

    dawdle()
"""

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


class Mailbox:
    def __init__(self):
        self.messages = []

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append(
            (envelope.rcpt_tos, message["Subject"], message.get_body().get_content())
        )
        return "250 OK"


@pytest.fixture(scope="module")
def mail_server():
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def running(tmp_path_factory, mail_server):
    with closing(Project(tmp_path_factory.mktemp("running"))) as project:
        project.env |= {
            "AIRFLOW__SMTP__SMTP_HOST": "127.0.0.1",
            "AIRFLOW__SMTP__SMTP_PORT": str(mail_server.port),
            "AIRFLOW__SMTP__SMTP_STARTTLS": "False",
            "AIRFLOW_CONN_SHOP": "sqlite://reader:open-sesame@",
            "AIRFLOW_VAR_WHO": "Ada",
        }
        project.write("notes.py", NOTES)
        for version, imports in IMPORTS.items():
            project.write(f"both_{version}.py", imports + BOTH.replace("_V", f"_{version}"))
        project.write("callbacks.py", CALLBACKS)
        project.write("waits.py", WAITS)
        project.up()
        yield project


def noted(project, name, count=1):
    path = project.out / name
    project.wait_for(
        lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} of {name}"
    )
    return [json.loads(line) for line in path.read_text().splitlines()]


PULLED_ALIKE = {"mapped": [10, 30], "index": 30, "default": 7, "arguments": [True, "{{ 1 + 1 }}"]}


def test_xcom_pull_in_dialect_2(running):
    assert noted(running, "pull_2")[0] == PULLED_ALIKE | {
        "any": "A",
        "any key": "{{ 1 + 1 }}",
        "listed": ["A"],
        "one wide": [50],
        "indexes": [30, 10],
        "no index": [10, 30],
    }


def test_xcom_pull_in_dialect_3(running):
    assert noted(running, "pull_3")[0] == PULLED_ALIKE | {
        "any": None,
        "any key": None,
        "listed": [None, "A"],
        "one wide": 50,
        "indexes": [30, None, 10],
        "no index": None,
    }


def test_the_dates_of_dialect_2(running):
    first, second = noted(running, "dates_2", 2)
    assert first == [
        *("2024-03-01", "20240301T000000+0000", "2024-03-02 00:00:00+00:00"),
        *("producer_2__load__20240301", "None", "2024-02-29", "2024-03-02", "20240302"),
    ]
    assert second[4] == "2024-03-01 00:00:00+00:00"


def test_the_dates_of_dialect_3(running):
    assert noted(running, "dates_3", 2)[1] == [
        *("2024-03-02", "20240302T000000+0000", "2024-03-02 00:00:00+00:00"),
        *("producer_3__load__20240302", "2024-03-01 00:00:00+00:00", "None", "None", "None"),
    ]


@pytest.mark.parametrize("version", ["2", "3"])
def test_a_consumer_learns_the_producers_day_however_late_it_ran(running, version):
    uri = f"s3://shop/orders_{version}"
    assert noted(running, f"consume_{version}")[0] == {
        "day": "2024-03-01 00:00:00+00:00",
        "extra": "{{ 1 + 1 }}",
        "keys": [[uri], [uri]],
        "source": [f"producer_{version}", "load", -1],
        "same": True,
        "unknown": [[], False],
        "result": "2024-03-01",
        "prior": True,
    }


def test_a_clean_exit_is_a_success_only_in_dialect_2(running):
    running.wait_for_task("exit_2", "leave", "success")
    running.wait_for_task("exit_3", "leave", "failed")


def test_callbacks_follow_the_committed_state_though_an_earlier_one_raises(running):
    assert sorted(noted(running, "flaky", 4)) == [
        ["execute", 1, "running", None],
        ["execute", 2, "running", None],
        ["retry", 1, "up_for_retry", "not yet"],
        ["success", 2, "success", None],
    ]
    assert noted(running, "idle", 2)[1] == ["skipped", 1, "skipped", None]


def test_a_dags_notifier_is_told_why_and_of_which_task(running):
    assert sorted(noted(running, "said", 2)) in (
        [f"badly task_failure {failed} failed", "well success idle success"]
        for failed in ("broken", "quiet")
    )


def test_each_failed_try_is_mailed_once_escaped_and_masked(running, mail_server):
    def mails():
        return sorted(mail for mail in mail_server.handler.messages if "badly" in mail[1])

    running.wait_for_runs("badly", "failed")
    running.wait_for(lambda: len(mails()) >= 2)
    assert [mail[:2] for mail in mails()] == [
        (["ops@example.com", "lead@example.com"], "badly.broken failed"),
        (["ops@example.com", "lead@example.com"], "badly.broken failed, and will be retried"),
    ]
    assert "&lt;b&gt;***" in mails()[0][2]


def test_a_lost_task_still_has_its_callback_and_mail(running, mail_server):
    kind, _, state, error = noted(running, "killed", 2)[1]
    assert (kind, state, "SIGKILL" in error) == ("failure", "failed", True)
    running.wait_for(lambda: ["lost@example.com"] in [m[0] for m in mail_server.handler.messages])


def test_a_deadlines_async_callback_gets_the_run_and_its_own_arguments(running):
    assert noted(running, "overdue")[0][:2] == ["ops", "late"]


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
