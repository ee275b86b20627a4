import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.project import free_port

DAG = """
from airflow import DAG
from airflow.operators.email import EmailOperator
from airflow.operators.smooth import SmoothOperator

with DAG("mail", schedule=None):
    SmoothOperator(task_id="before") >> EmailOperator(
        task_id="send", to="team@example.com", bcc="archive@example.com",
        subject="Report for {{ ds }}", html_content="body.html")
"""


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope)
        return "250 OK"


def test_a_templated_mail_is_sent_by_the_projects_smtp_settings(project):
    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=free_port())
    settings = {"HOST": "127.0.0.1", "PORT": str(server.port), "STARTTLS": "False"}
    project.env |= {f"AIRFLOW__SMTP__SMTP_{key}": value for key, value in settings.items()}
    project.write("mail.py", DAG)
    project.write("body.html", "<p>{{ ds_nodash }}</p>")

    server.start()
    try:
        project.run("mail", "--logical-date", "2024-03-01")
    finally:
        server.stop()

    [envelope] = inbox
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert envelope.rcpt_tos == ["team@example.com", "archive@example.com"]
    assert message["Subject"] == "Report for 2024-03-01"
    assert "<p>20240301</p>" in message.get_body().get_content()
