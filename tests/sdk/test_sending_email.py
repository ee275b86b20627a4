import json

import pytest

from headwater.sdk.email import send_email
from headwater.sdk.exceptions import AirflowException
from tests.support.mail import MailServer, message_in


@pytest.fixture
def envelopes(monkeypatch):
    server = MailServer()
    extra = {"disable_ssl": True, "disable_tls": "true", "from_email": "shop@example.com"}
    connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": server.port, "extra": extra}
    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", json.dumps(connection))
    yield server.envelopes
    server.close()


def test_mail_goes_by_the_default_connection_with_files_and_hidden_copies(envelopes, tmp_path):
    (tmp_path / "day.csv").write_text("a,b")
    send_email(
        "a@example.com", "Café\nreport", "<p>é</p>", [tmp_path / "day.csv"], bcc="b@example.com"
    )
    (envelope,) = envelopes
    message = message_in(envelope)
    assert (envelope.mail_from, envelope.rcpt_tos) == (
        ("shop@example.com", ["a@example.com", "b@example.com"])
    )
    assert (message["Subject"], message.get_body().get_content().strip()) == (
        "Café report",
        "<p>é</p>",
    )
    assert [part.get_filename() for part in message.iter_attachments()] == ["day.csv"]
    assert b"b@example.com" not in envelope.content


def test_a_dry_run_sends_nothing(envelopes):
    send_email("a@example.com", "Report", "", dryrun=True)
    assert envelopes == []


def test_with_no_server_set_the_error_says_how_to_set_one(monkeypatch):
    monkeypatch.delenv("AIRFLOW_CONN_SMTP_DEFAULT", raising=False)
    with pytest.raises(AirflowException, match=r"No mail server is set\. Set smtp_host"):
        send_email("a@example.com", "Report", "")
