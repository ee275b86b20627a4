"""Callbacks, notifiers and failure mail, under a real `headwater up`."""

from contextlib import closing

import pytest

from tests.support.mail import MailServer, message_in
from tests.support.notes import noted, noting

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


@pytest.fixture(scope="module")
def mail_server():
    with closing(MailServer()) as server:
        yield server


@pytest.fixture(scope="module")
def running(tmp_path_factory, mail_server):
    env = mail_server.env | {"AIRFLOW_CONN_SHOP": "sqlite://reader:open-sesame@"}
    with noting(tmp_path_factory.mktemp("running"), {"callbacks.py": CALLBACKS}, env) as project:
        yield project


def received(mail_server):
    opened = [(each.rcpt_tos, message_in(each)) for each in mail_server.envelopes]
    return [(to, message["Subject"], message.get_body().get_content()) for to, message in opened]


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
        return sorted(mail for mail in received(mail_server) if "badly" in mail[1])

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
    running.wait_for(lambda: ["lost@example.com"] in [m[0] for m in received(mail_server)])


def test_a_deadlines_async_callback_gets_the_run_and_its_own_arguments(running):
    assert noted(running, "overdue")[0][:2] == ["ops", "late"]
