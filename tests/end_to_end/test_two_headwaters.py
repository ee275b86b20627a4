from contextlib import closing

import psutil

from tests.support.project import Project

DAGS = """
from headwater import DAG, Asset, task

with DAG("consumer", schedule=[Asset("s3://lake/{takes}")]):
    task(lambda: None, task_id="work", {role}=[Asset("s3://lake/{other}")])()
"""
PEER = """
[peers.far]
kind = "headwater"
url = "{url}"
token = "$FAR_TOKEN"
watch = ["s3://lake/*"]
forward = ["s3://lake/*"]
poll = "1s"
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_events_cross_both_ways_once_across_a_restart(tmp_path):
    with closing(Project(tmp_path / "near")) as near, closing(Project(tmp_path / "far")) as far:
        far.write("d.py", DAGS.format(takes="report", role="inlets", other="orders"))
        near.write("d.py", DAGS.format(takes="orders", role="outlets", other="report"))
        there = far.up()
        token = far.json("tokens", "create", "near", "--role", "operator")["token"]
        near.env["FAR_TOKEN"] = token
        near.write("headwater.toml", PEER.format(url=there.url))
        here = near.up()
        there.post("s3://lake/orders")
        far.wait_for_runs("consumer", "success")
        near.wait_for_runs("consumer", "success")

        children = psutil.Process(here.process.pid).children()
        [links] = [each for each in children if "headwater.app.peers" in each.cmdline()]
        here.kill()
        near.wait_for(lambda: has_ended(links))
        there.post("s3://lake/orders")
        again = near.up()
        far.wait_for_runs("consumer", "success", "success")

        remote = near.json("events", "list", "--url", there.url, "--token", token)
        assert [each["uri"][10:] for each in remote] == ["report", "orders"] * 2
        assert near.sql("SELECT count(*) FROM asset_event") == [(4,)]
        assert [each["state"] for each in near.json("peers", "list")] == ["ok", "ok"]
        assert token not in here.output() + again.output()
