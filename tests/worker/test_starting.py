"""What a worker is told when it cannot start, and what is never shown."""

import sys

import pytest
from click.testing import CliRunner

from headwater.cli.main import main
from headwater.executors.celery_app import broker_trouble, celery_app
from headwater.worker.spool import Spool

BROKER, SERVER = ("--broker-url", "redis://127.0.0.1:1/0"), ("--server-url", "http://127.0.0.1:1")


def refusal(tmp_path, *flags):
    result = CliRunner().invoke(main, ["worker", str(tmp_path), "--home", str(tmp_path), *flags])
    assert result.exit_code == 1
    return result.output


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (SERVER, "needs the setting broker_url"),
        (BROKER, "needs the setting server_url"),
        ((*BROKER, *SERVER, "-q", "a,,b"), "empty name"),
        (("--broker-url", "sqs://:hunter2@host"), "must be like redis://"),
        (("--broker-url", "redis://:hunter2/x@host/0"), "percent-encoded"),
        (("--broker-url", "redis://:hunter2@host/first"), "number of a database"),
        (("--server-url", "admin:hunter2@host"), "needs no login"),
    ],
)
def test_a_wrong_setting_is_named_and_its_password_is_not(tmp_path, flags, words):
    said = refusal(tmp_path, *flags)
    assert words in said
    assert "hunter2" not in said


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    assert "`celery` extra" in refusal(tmp_path, *BROKER, *SERVER)


def test_a_brokers_trouble_holds_no_password():
    url = "amqp://user:hunter%402@host:5672/vhost?heartbeat=1"
    said = broker_trouble(url, OSError(f"Login to {url} as hunter@2 failed.\nMore."))
    assert said.startswith("The broker amqp://host:5672/vhost cannot be reached: Login")
    assert "hunter" not in said


def test_the_variables_of_a_tasks_own_celery_do_not_lead_elsewhere(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "amqp://elsewhere")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "redis://elsewhere")
    app = celery_app("redis://127.0.0.1:1/0")
    assert {app.connection_for_read().hostname, app.connection_for_write().hostname} == {
        "127.0.0.1"
    }
    assert type(app.backend).__name__ == "DisabledBackend"
    assert app.conf.accept_content == ["json"]


def test_workers_that_share_a_home_keep_apart_and_each_is_itself_after_a_restart(tmp_path):
    first, second = Spool(str(tmp_path)), Spool(str(tmp_path))
    first.new_papers().log.touch()
    assert first.id != second.id
    assert list(second.left_over()) == []
    first.close()
    again = Spool(str(tmp_path))
    assert (again.id, len(list(again.left_over()))) == (first.id, 1)
    again.close()
    second.close()
