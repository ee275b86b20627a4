import http.server
import json
import logging
import os
import signal
import sys
import threading

import psutil
import pytest

from headwater.sdk.exceptions import AirflowNotFoundException
from headwater.sdk.hooks.filesystem import FSHook
from headwater.sdk.hooks.package_index import PackageIndexHook
from headwater.sdk.hooks.subprocess import SubprocessHook
from tests.support.project import wait_for


def bash(script, **options):
    return SubprocessHook().run_command(["bash", "-c", script], **options)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo a; echo b", (0, "b")),
        ("echo a; echo", (0, "")),
        ("printf 'no newline'", (0, "no newline")),
        ("echo problem >&2; exit 3", (3, "problem")),
        (r"printf 'caf\xc3\xa9 \xff'", (0, r"café \xff")),
        ("head -c 300000 /dev/zero | tr '\\0' x", (0, "x" * 300_000)),
        ("read line; echo $?", (0, "1")),
        ("kill -9 $$", (-9, "")),
    ],
    ids=range(8),
)
def test_a_command_gives_its_exit_code_and_last_line(script, expected):
    assert bash(script) == expected


def test_output_is_decoded_as_told():
    assert bash(r"printf 'caf\xe9'", output_encoding="latin-1").output == "café"


def test_a_command_leads_a_group_inside_the_callers_session():
    pid, group, session = json.loads(
        SubprocessHook()
        .run_command(
            [sys.executable, "-c", "from os import *; print([getpid(), getpgrp(), getsid(0)])"]
        )
        .output
    )
    assert (group, session) == (pid, os.getsid(0))


def test_a_background_process_does_not_hold_the_command_up(caplog):
    result = bash("sleep 60 & echo $!")

    os.kill(int(result.output), signal.SIGKILL)
    assert result.exit_code == 0
    assert "left a process in the background" in caplog.text


def test_an_interruption_ends_the_command_and_all_that_it_started():
    started = []

    class Interrupt(logging.Handler):
        def emit(self, record):
            if record.getMessage().isdigit():
                started.append(psutil.Process(int(record.getMessage())))
                raise KeyboardInterrupt

    hook = SubprocessHook()
    handler, level = Interrupt(), hook.log.level
    hook.log.addHandler(handler)
    hook.log.setLevel(logging.INFO)
    try:
        with pytest.raises(KeyboardInterrupt):
            hook.run_command(["bash", "-c", "(trap '' TERM; echo $BASHPID; exec sleep 60) & wait"])
    finally:
        hook.log.removeHandler(handler)
        hook.log.setLevel(level)
    wait_for(lambda: has_ended(started[0]))
    assert hook.sub_process.returncode == -signal.SIGTERM


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_folder_comes_from_its_connection(monkeypatch, tmp_path):
    connection = {"conn_type": "fs", "extra": {"path": str(tmp_path)}}
    monkeypatch.setenv("AIRFLOW_CONN_LANDING", json.dumps(connection))

    assert FSHook("landing").get_path() == str(tmp_path)
    assert FSHook("landing").test_connection()[0]
    assert FSHook().get_path() == "/"
    with pytest.raises(AirflowNotFoundException):
        FSHook("other")


def test_an_index_url_carries_its_quoted_login(monkeypatch):
    connection = {"host": "https://old@index.invalid/simple", "login": "a@b", "password": "p/w:d"}
    monkeypatch.setenv("AIRFLOW_CONN_INDEX", json.dumps(connection))

    url = PackageIndexHook("index").get_connection_url()

    assert url == "https://a%40b:p%2Fw%3Ad@index.invalid/simple"


def test_an_index_is_tested_by_asking_it(monkeypatch):
    class Index(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/simple" else 404)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        answers = []
        try:
            for path in ("simple", "wrong"):
                host = f"http://127.0.0.1:{server.server_port}/{path}"
                monkeypatch.setenv("AIRFLOW_CONN_INDEX", json.dumps({"host": host}))
                answers.append(PackageIndexHook("index").test_connection()[0])
        finally:
            server.shutdown()
    assert answers == [True, False]
