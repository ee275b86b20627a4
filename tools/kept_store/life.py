"""A short life of a real installation, which ends in `kill -9` with work under way."""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from headwater.app.stores import open_store
from headwater.model import remote
from headwater.model.assets import AssetDefinition
from headwater.model.peers import Crossing, Peer, PeerKind
from headwater.model.queries import GetRuns
from headwater.operations.arrivals import take_in
from headwater.operations.installation import publish_project
from headwater.operations.lookup import require_asset
from headwater.operations.peers import register_peers
from headwater.project.settings import load_settings
from headwater.store import (
    assets,
    assignments,
    installation,
    logs,
    peers,
    runs,
    schedulers,
    tasks,
    workers,
)
from tests.support.project import PASSWORD
from tests.support.stocked import invoke

TOKEN = "s3cret"
WAITED_FOR = "2024-04-01"
_AGAIN = ("--reset-dagruns", "--cascade", "--no-wait", "--yes")


def live(project):
    """The environment must be the project's, as commands run in this process."""
    shutil.copy(Path(__file__).with_name("shop.py"), project.dags)
    project.write("broken.py", "from airflow.sdk import DAG\nDAG('broken', schedule=nonsense)\n")
    invoke("variables", "set", "token", TOKEN, "--description", "For the report")
    invoke("connections", "add", "warehouse", "--conn-uri", "postgres://etl:pass@db.invalid/shop")
    invoke("pools", "set", "narrow", "1", "One at a time")
    invoke("tokens", "create", "shop", "--prefix", "shop://")
    server = project.up()
    _work(project, server)
    server.kill()
    invoke("dags", "backfill", "load", "-s", "2024-03-01", "-e", "2024-03-01", *_AGAIN)
    with closing(open_store(load_settings(None))) as database, database.write() as tx:
        _hear_from_other_machines(tx, datetime.now(UTC))
        _lose_a_worker(tx, datetime.now(UTC))


def _work(project, server):
    project.wait_for_runs("started", "success", "success")
    project.wait_for_runs("load", "success", "success")
    project.wait_for_runs("follow", *["success"] * len(project.run_states("follow")))
    project.wait_for_runs("by_partition", "success", "success")
    invoke("events", "post", "costs", "--data-date", "2024-03-01", "--idempotency-key", "first")
    project.wait_for_runs("report", "success")
    invoke("dags", "trigger", "waits", "-l", WAITED_FOR)
    invoke("dags", "trigger", "busy", "--conf", '{"why": "to be cut off"}')
    project.wait_for_task("waits", "wait", "deferred")
    project.wait_for_task("busy", "work", "running")
    project.wait_for(lambda: project.sql("SELECT 1 FROM alert WHERE state = 'sent'"), "an alert")
    answer = server.http.post("/auth/token", json={"username": "admin", "password": PASSWORD})
    answer.raise_for_status()


def _hear_from_other_machines(tx, now):
    """By the verbs that peers, workers and a standby use, so that none of them need be there."""
    register_peers(tx, [Peer("old", PeerKind.AIRFLOW_2, "http://old.invalid", ("shop://*",))], now)
    [link] = peers.list_links(tx)
    take_in(tx, link, Crossing("shop://ads/clicks", f"1@{now.isoformat()}", {"clicks": 3}), now)
    take_in(
        tx,
        link,
        Crossing(require_asset(tx, "orders").uri, f"2@{now.isoformat()}", {"rows": 0}),
        now,
    )
    spelt = AssetDefinition("shop://db:5432/a", "a", spellings=("shop://db/a",))
    assets.declare_asset(tx, spelt, now)
    logs.append_log(tx, "watchers/asset=ads.log", "one", 0, "Zürich\n".encode(), now)
    schedulers.enrol(tx, "standby", "host", 2, "standby", 3.0)
    installation.keep_witness(tx)
    publish_project(tx, load_settings(None))


def _lose_a_worker(tx, now):
    """As if the task that was cut off had been a worker's."""
    [run] = runs.search_runs(tx, GetRuns("busy"))
    [instance] = tasks.list_instances(tx, run.id)
    given = remote.Assignment(
        instance.id, instance.attempt, run.id, "default", remote.Order("shop.py")
    )
    assignments.add_assignment(tx, given, "0" * 64)
    assignments.hand_over(tx, instance.id, remote.Claim("host", "", "one"), "1" * 64, "busy.log")
    assignments.leave_news(tx, given, remote.End("Its process was killed."))
    workers.note_worker(tx, remote.Worker(remote.Presence("one", "host", ("default",), 4), now))
    workers.set_broker(tx, remote.BrokerState("redis://broker.invalid/0"))
    workers.note_pulse(tx)
