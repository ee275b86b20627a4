"""Sends events both ways between Headwater and a real Airflow, on loopback.

    python -m tools.cross_airflow PATH/TO/AIRFLOW/VENV

It starts Airflow's API server alone, in a temporary home, and exits with 1 if a claim fails.
"""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from tests.support.project import PASSWORD, Project, free_port, wait_for

PATIENCE_SECONDS = 600
THEIRS, BOTH, UNKNOWN = "s3://lake/theirs", "s3://lake/both", "s3://lake/unknown"

ON_AIRFLOW = f"""
from airflow import DAG
from airflow.operators.empty import EmptyOperator
try:
    from airflow.sdk import Asset
except ImportError:
    from airflow import Dataset as Asset

with DAG("producer", schedule=None):
    EmptyOperator(task_id="make", outlets=[Asset("{THEIRS}"), Asset("{BOTH}")])
"""
ON_HEADWATER = f"""
from headwater import DAG, Asset, task

with DAG("consumer", schedule=[Asset("{THEIRS}")]):
    task(lambda: None, task_id="read", inlets=[Asset("{BOTH}"), Asset("{UNKNOWN}")])()
"""
SETTINGS = """
[peers.old]
kind = "airflow{major}"
url = "{url}"
username = "admin"
password = "$OLD_PASSWORD"
watch = ["s3://lake/*"]
forward = ["s3://lake/*"]
poll = "1s"
"""
# A late commit: the event's time is from before events that the watcher has already seen.
LATE_EVENT = """
INSERT INTO {noun}_event ({noun}_id, extra, source_map_index, timestamp)
SELECT {noun}_id, '{{"late": true}}', -1, timestamp FROM {noun}_event ORDER BY id LIMIT 1 OFFSET 1
"""


class Airflow:
    def __init__(self, venv, home):
        self.venv, self.home, self.port = venv, home, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (home / "dags").mkdir(parents=True)
        (home / "dags" / "producer.py").write_text(ON_AIRFLOW)
        self.env = os.environ | {
            "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        }
        self.version = self.command("version").split()[-1]
        self.major = int(self.version[0])
        self.noun = "dataset" if self.major == 2 else "asset"
        self.path = f"/api/v{self.major - 1}/{self.noun}s"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE_SECONDS)

    def command(self, *arguments):
        done = subprocess.run(["airflow", *arguments], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self):
        self.command("db", "migrate")
        self.command("dags", "reserialize")
        if self.major == 2:
            self.env["AIRFLOW__API__AUTH_BACKENDS"] = "airflow.api.auth.backend.basic_auth"
            self.env["AIRFLOW__WEBSERVER__WEB_SERVER_WORKER_TIMEOUT"] = str(PATIENCE_SECONDS)
            self.env["AIRFLOW__WEBSERVER__WEB_SERVER_MASTER_TIMEOUT"] = str(PATIENCE_SECONDS)
            who = ["-u", "admin", "-f", "a", "-l", "a", "-e", "admin@example.com"]
            self.command("users", "create", *who, "-r", "Admin", "-p", PASSWORD)
        else:
            passwords = self.home / "simple_auth_manager_passwords.json.generated"
            passwords.write_text(json.dumps({"admin": PASSWORD}))

    @contextmanager
    def serving(self):
        server = ["webserver", "-H"] if self.major == 2 else ["api-server", "--host"]
        command = ["airflow", *server, "127.0.0.1", "-p", str(self.port), "-w", "1"]
        with (self.home / "server.log").open("w") as log:
            process = subprocess.Popen(
                command, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        try:
            wait_for(lambda: self._logs_in(process), "Airflow's API", PATIENCE_SECONDS)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _logs_in(self, process):
        assert process.poll() is None, (self.home / "server.log").read_text()
        try:
            if self.major == 2:
                self.http.auth = ("admin", PASSWORD)
            else:
                login = {"username": "admin", "password": PASSWORD}
                token = self.http.post("/auth/token", json=login).json()["access_token"]
                self.http.headers["Authorization"] = f"Bearer {token}"
            return self.http.get(self.path).raise_for_status()
        except httpx.TransportError:
            return False

    def _id(self, uri):
        listed = self.http.get(self.path, params=self._all)
        return next(each["id"] for each in listed.json()[f"{self.noun}s"] if each["uri"] == uri)

    @property
    def _all(self):
        """With no scheduler, Airflow 3 has not marked any asset as active."""
        return {} if self.major == 2 else {"only_active": False}

    def post(self, uri, extra):
        which = {"dataset_uri": uri} if self.major == 2 else {"asset_id": self._id(uri)}
        self.http.post(f"{self.path}/events", json={"extra": extra, **which}).raise_for_status()

    def extras(self, uri):
        found = self.http.get(f"{self.path}/events", params={f"{self.noun}_id": self._id(uri)})
        return [each["extra"] for each in found.json()[f"{self.noun}_events"]]

    def commit_late(self):
        with closing(sqlite3.connect(self.home / "airflow.db")) as connection, connection:
            connection.execute(LATE_EVENT.format(noun=self.noun))


def extras(project, uri):
    query = "SELECT e.extra FROM asset_event e JOIN asset a ON a.id = asset_id WHERE uri = :uri"
    return [json.loads(extra) for (extra,) in project.sql(f"{query} ORDER BY e.id", uri=uri)]


def holds(project, claim, condition):
    project.wait_for(condition, claim)
    print(f"ok: {claim}", flush=True)


def numbers(found):
    return [extra.get("n") for extra in found]


def cross(airflow, project, server):
    def sent():
        return airflow.extras(BOTH)

    holds(project, "what waited through the outage is sent", lambda: numbers(sent()) == [1])
    trail = sent()[0]["headwater"]
    dated = (trail["data_date"], trail["version"]) == ("2024-03-01", "v1")
    holds(project, "with its data date and version", lambda: dated)
    refused = project.json("peers", "refused")
    holds(
        project, "an unknown asset is set aside", lambda: [e["uri"] for e in refused] == [UNKNOWN]
    )

    airflow.post(THEIRS, {"n": 2})
    holds(project, "Airflow's event starts a run", lambda: project.run_states("consumer"))
    airflow.post(BOTH, {"n": 3})
    holds(project, "ours does not come back", lambda: numbers(extras(project, BOTH)) == [1, 3])
    airflow.commit_late()
    holds(project, "a late commit is found", lambda: len(extras(project, THEIRS)) == 2)

    server.kill()
    airflow.post(THEIRS, {"n": 4})
    # As if the answer to the last post had been lost.
    project.sql(
        "UPDATE peer_link SET link = json_set(link, '$.position.event_id', 1)"
        " WHERE direction = 'forward'"
    )
    project.up().post(BOTH, {"n": 5})
    holds(project, "none is sent twice, or sent back", lambda: numbers(sent()) == [1, 3, 5])
    expected = [2, None, 4]
    holds(project, "none is fetched twice", lambda: numbers(extras(project, THEIRS)) == expected)


def main(venv):
    with tempfile.TemporaryDirectory() as folder, closing(Project(folder)) as project:
        airflow = Airflow(Path(venv).absolute(), Path(folder, "airflow"))
        print(f"Airflow {airflow.version}", flush=True)
        airflow.install()
        project.env["OLD_PASSWORD"] = PASSWORD
        project.write("consumer.py", ON_HEADWATER)
        project.write("headwater.toml", SETTINGS.format(major=airflow.major, url=airflow.url))
        server = project.up()
        server.post(UNKNOWN)
        details = ["--data-date", "2024-03-01", "--version", "v1", "--extra", '{"n": 1}']
        project.cli("events", "post", BOTH, *details)
        holds(
            project, "why names the outage", lambda: "unreach" in project.cli("why", THEIRS).stdout
        )
        with airflow.serving():
            cross(airflow, project, server)


if __name__ == "__main__":
    main(*sys.argv[1:])
