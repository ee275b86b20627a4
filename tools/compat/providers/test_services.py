"""Providers through `headwater up`, against services started here on loopback."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager

import pytest
from aiosmtpd.controller import Controller

from tests.support.project import Project, free_port, wait_for
from tests.support.web_service import WebService

pytestmark = pytest.mark.timeout(600)

MESSAGES = """
    from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
    from airflow.providers.slack.operators.slack_webhook import SlackWebhookOperator
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier
    from airflow.providers.smtp.operators.smtp import EmailOperator
    from airflow.sdk import DAG, task

    with DAG("tell", schedule="@once"):
        EmailOperator(task_id="mail", to="team@example.com", subject="From {{ dag.dag_id }}",
                      html_content="<p>Done</p>")
        SlackWebhookOperator(task_id="chat", slack_webhook_conn_id="chat",
                             message="From {{ dag.dag_id }}")

        @task(on_failure_callback=[
            SmtpNotifier(to="team@example.com"),
            SlackWebhookNotifier(slack_webhook_conn_id="chat", text="{{ ti.task_id }} failed")])
        def breaks():
            raise ValueError("no rows")

        breaks()
"""

AWS_SETUP = """
import boto3
boto3.client("s3").create_bucket(Bucket="lake")
boto3.client("sqs").create_queue(QueueName="arrivals")
boto3.client("secretsmanager").create_secret(Name="airflow/variables/key", SecretString="late.csv")
"""

AMAZON = """
    import os
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.operators.sqs import SqsPublishOperator
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.common.messaging.triggers.msg_queue import MessageQueueTrigger
    from airflow.sdk import DAG, Asset, AssetWatcher, Variable, task

    QUEUE = os.environ["AWS_ENDPOINT_URL"] + "/123456789012/arrivals"
    trigger = MessageQueueTrigger(scheme="sqs", sqs_queue=QUEUE, waiter_delay=1)
    arrivals = Asset("arrivals", watchers=[AssetWatcher("queue", trigger)])

    with DAG("wait", schedule="@once"):
        @task
        def read():
            print("read:", S3Hook().read_key("late.csv", "lake"))

        S3KeySensor(task_id="key", bucket_key="s3://lake/late.csv", deferrable=True,
                    poke_interval=1) >> read() >> SqsPublishOperator(
            task_id="publish", sqs_queue=QUEUE, message_content="from {{ dag.dag_id }}")

    with DAG("upload", schedule=Asset("go")):
        @task
        def write():
            S3Hook().load_string("a,b", Variable.get("key"), "lake")

        write()

    with DAG("consumer", schedule=arrivals):
        @task
        def show(triggering_asset_events):
            [event] = triggering_asset_events[arrivals]
            print("heard:", event.extra["payload"]["message_batch"][0]["Body"])

        show()
"""

REDIS = """
    from airflow.providers.common.messaging.triggers.msg_queue import MessageQueueTrigger
    from airflow.providers.redis.operators.redis_publish import RedisPublishOperator
    from airflow.sdk import DAG, Asset, AssetWatcher, task

    trigger = MessageQueueTrigger(scheme="redis+pubsub", channels=["news"], poll_interval=0.1)
    news = Asset("news", watchers=[AssetWatcher("channel", trigger)])

    with DAG("publish", schedule=Asset("go")):
        RedisPublishOperator(task_id="publish", channel="news", message="from {{ dag.dag_id }}")

    with DAG("consumer", schedule=news):
        @task
        def show(triggering_asset_events):
            print("heard:", triggering_asset_events[news][0].extra["payload"]["data"])

        show()
"""


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path, python=os.environ["PROVIDERS_PYTHON"])) as made:
        made.env = {name: text for name, text in made.env.items() if not name.startswith("AWS_")}
        made.env |= {"HOME": str(tmp_path), "NO_PROXY": "127.0.0.1", "DO_NOT_TRACK": "1"}
        made.env["AWS_EC2_METADATA_DISABLED"] = "true"
        yield made


@contextmanager
def service(project, port, *command):
    def listening():
        assert process.poll() is None, f"{command[0]} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(command, cwd=project.root, env=project.env)
    try:
        wait_for(listening, f"{command[0]} to listen", pause_seconds=0.2)
        yield
    finally:
        process.kill()
        process.wait()


def logs(project):
    return "".join(path.read_text() for path in project.home.rglob("*.log"))


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope.content.decode())
        return "250 OK"


def test_mail_and_chat_are_sent_by_operators_and_notifiers(project):
    inbox = Inbox()
    mail = Controller(inbox, hostname="127.0.0.1", port=free_port())
    mail.start()
    try:
        with closing(WebService()) as web:
            options = "disable_ssl=true&disable_tls=true&from_email=headwater@example.com"
            project.env["AIRFLOW_CONN_SMTP_DEFAULT"] = f"smtp://127.0.0.1:{mail.port}?{options}"
            chat = {"conn_type": "slackwebhook", "password": f"{web.url}/hook"}
            project.env["AIRFLOW_CONN_CHAT"] = json.dumps(chat)
            project.write("tell.py", MESSAGES)
            project.up()
            project.wait_for_runs("tell", "failed")
            project.wait_for(lambda: len(inbox) == len(web.posted) == 2, lambda: logs(project))
    finally:
        mail.stop()
    assert sorted(body["text"] for _, body in web.posted) == ["From tell", "breaks failed"]
    assert sorted("Subject: From tell" in message for message in inbox) == [False, True]
    assert any("breaks" in message for message in inbox)


def test_s3_sqs_and_secrets_manager_work_against_moto(project):
    port, python = free_port(), project.program[0]
    project.env |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AIRFLOW_CONN_AWS_DEFAULT": "aws://",
        "AIRFLOW__SECRETS__BACKEND": "airflow.providers.amazon.aws.secrets.secrets_manager"
        ".SecretsManagerBackend",
    }
    with service(project, port, python, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)):
        subprocess.run([python, "-c", AWS_SETUP], env=project.env, check=True)
        project.write("amazon.py", AMAZON)
        server = project.up()
        project.wait_for_task("wait", "key", "deferred")
        server.post("go")
        project.wait_for_runs("wait", "success")
        project.wait_for_runs("consumer", "success")
    assert "read: a,b" in logs(project)
    assert "heard: from wait" in logs(project)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")
def test_a_redis_message_becomes_an_asset_event(project):
    def subscribed():
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"PUBSUB CHANNELS\r\n")
            return b"news" in client.recv(100)

    port = free_port()
    project.env["AIRFLOW_CONN_REDIS_DEFAULT"] = f"redis://127.0.0.1:{port}"
    with service(project, port, "redis-server", "--bind", "127.0.0.1", "--port", str(port)):
        project.write("news.py", REDIS)
        server = project.up()
        project.wait_for(subscribed, "the watcher to subscribe")
        server.post("go")
        project.wait_for_runs("consumer", "success")
    assert "heard: from publish" in logs(project)
