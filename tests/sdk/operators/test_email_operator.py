from contextlib import closing

from tests.support.mail import MailServer, message_in

DAG = """
from airflow import DAG
from airflow.operators.email import EmailOperator
from airflow.operators.smooth import SmoothOperator

with DAG("mail", schedule=None):
    SmoothOperator(task_id="before") >> EmailOperator(
        task_id="send", to="team@example.com", bcc="archive@example.com",
        subject="Report for {{ ds }}", html_content="body.html")
"""


def test_a_templated_mail_is_sent_by_the_projects_smtp_settings(project):
    project.write("mail.py", DAG)
    project.write("body.html", "<p>{{ ds_nodash }}</p>")

    with closing(MailServer()) as server:
        project.env |= server.env
        project.run("mail", "--logical-date", "2024-03-01")

    [envelope] = server.envelopes
    message = message_in(envelope)
    assert envelope.rcpt_tos == ["team@example.com", "archive@example.com"]
    assert message["Subject"] == "Report for 2024-03-01"
    assert "<p>20240301</p>" in message.get_body().get_content()
