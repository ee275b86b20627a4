"""The real command, in real processes."""

import json
import subprocess

import httpx

from tests.support.project import HEADWATER, free_port, task_states, wait_for

SHOP = """
    import os, time
    from datetime import datetime
    from pathlib import Path
    from airflow import DAG
    from airflow.datasets import Dataset
    from airflow.decorators import task
    from airflow.sensors.external_task import ExternalTaskMarker

    print("noise at import")
    DAYS = dict(schedule="@daily", start_date=datetime(2024, 3, 1), end_date=datetime(2024, 3, 9))

    with DAG("shop", **DAYS):
        @task(outlets=[Dataset("s3://shop/orders")])
        def load(ds=None):
            with Path(os.environ["OUT"], "loaded").open("a") as file:
                print(ds, file=file)
        load() >> ExternalTaskMarker(
            task_id="mark", external_dag_id="child", external_task_id="use",
            execution_date="{{ macros.ds_add(ds, 1) }}",
        )

    with DAG("child", **DAYS):
        task(task_id="use")(lambda: None)()

    with DAG("finance", schedule=[Dataset("s3://shop/orders")], start_date=datetime(2024, 1, 1)):
        @task
        def report():
            print("totting up")
            raise ValueError("no \\x1b[31m[red]money")
        report()

    with DAG("slow", schedule=None):
        @task
        def wait():
            print("waiting for the gate", flush=True)
            while not Path(os.environ["OUT"], "gate").exists():
                time.sleep(0.02)
            print("through the gate")
        wait()
"""


def test_check_gives_edges_errors_and_a_line_that_pins_the_dialect(project):
    project.write("shop[1].py", SHOP)
    project.write("bad.py", "import airflow  # dag\ndef broken(:\n")
    report = project.check(code=1)
    shop = next(dag for dag in report["dags"] if dag["dag_id"] == "shop")
    edges = {task["task_id"]: task["downstream"] for task in shop["tasks"]}
    assert (edges, shop["dialect"]) == ({"load": ["mark"], "mark": []}, "2")
    assert [(error["file"], error["line"]) for error in report["errors"]] == [("bad.py", 2)]

    (project.root / "headwater.toml").write_text(shop["pin"])
    assert project.json("check", project.dags / "shop[1].py")["dags"][0]["pinned"]


def test_run_tells_the_story_and_keeps_json_alone_on_standard_output(project):
    project.write("shop.py", SHOP)
    done = project.cli("run", project.dags, "shop", "-l", "1 March 2024", "--json", code=1)
    shop, finance = json.loads(done.stdout)["runs"]
    assert (task_states(shop), finance["state"]) == (
        {"load": "success", "mark": "success"},
        "failed",
    )
    for told in ("s3://shop/orders from shop.load -> finance", "hand-off", "totting up"):
        assert told in done.stderr
    assert r"ValueError: no \x1b[31m[red]money" in done.stderr
    assert not project.home.exists()


def test_unpause_backfill_and_recursive_clear_take_effect(project_on_both):
    project = project_on_both
    project.write("shop.py", SHOP)
    server = project.up(unpause=False)
    project.wait_for(lambda: "4 DAGs are paused" in server.output())
    plans = project.json("dags", "unpause", "shop", "child", "--from", "2024-03-08")
    assert [plan["runs_to_start"] for plan in plans] == [2, 2]
    for dag_id in ("shop", "child"):
        project.wait_for_runs(dag_id, "success", "success")

    (project.out / "loaded").unlink()
    dates = ("-s", "2024-03-01", "-e", "2024-03-03")
    backfill = project.json("dags", "backfill", "shop", *dates, "-B", "--max-active-runs", "1")
    assert backfill["states"]["success"] == 3
    assert (project.out / "loaded").read_text().split() == [
        "2024-03-03",
        "2024-03-02",
        "2024-03-01",
    ]

    project.cli("tasks", "clear", "shop", "load", "--downstream", "--run-id", "2024-03-08")
    tries = "SELECT try_number FROM task_instance WHERE task_id = 'use' AND state = 'success'"
    project.wait_for(lambda: project.sql(f"{tries} ORDER BY run_id") == [(1,), (2,)])
    assert "paused" in project.json("why", "finance")["reason"]
    assert project.json("events", "list")[0]["deliveries"][0]["state"] == "dropped"


def test_a_marked_run_stops_and_a_cleared_ones_log_can_be_followed(project):
    project.write("shop.py", SHOP.replace('"@daily"', "None"))
    project.up()
    run_id = project.json("dags", "trigger", "slow")["run_id"]
    project.wait_for_task("slow", "wait", "running")
    project.cli("dags", "mark", "failed", "slow", "--run-id", run_id)
    project.wait_for(lambda: project.sql("SELECT pid FROM process") == [])
    assert (project.run_states("slow"), project.task_states("slow", "wait")) == (["failed"],) * 2

    project.cli("tasks", "clear", "slow")
    project.wait_for_task("slow", "wait", "running")
    command = [*HEADWATER, "tasks", "logs", "slow", "wait", "--follow"]
    with subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE, text=True) as follower:
        assert any("waiting for the gate" in line for line in follower.stdout)
        (project.out / "gate").touch()
        assert "through the gate" in follower.stdout.read()
    assert follower.returncode == 0
    first_try = project.json("tasks", "logs", "slow", "wait", "--try", "1")
    assert "through the gate" not in first_try["log"]


def test_up_carries_on_when_nobody_reads_its_output(project):
    project.write("shop.py", SHOP.replace("2024, 3, 9", "2024, 3, 1"))
    port = free_port()
    command = [*HEADWATER, "up", project.dags, "--port", str(port), "--unpause", "--json"]
    with subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE) as up:
        try:
            assert json.loads(up.stdout.readline())["type"] == "FileChanged"
            up.stdout.close()
            wait_for(lambda: project.run_states("finance") == ["failed"])
            url = f"http://127.0.0.1:{port}/health"
            assert httpx.get(url, trust_env=False, timeout=60).status_code == 200
        finally:
            up.terminate()
    assert up.returncode == 0


def test_python_has_the_airflow_names_the_helpers_and_the_homes_variables(project):
    project.write("regions.py", "DEFAULT = 'eu'")
    project.cli("variables", "set", "country", "fr")
    program = (
        "import sys, regions; from airflow.models import Variable\n"
        "print(regions.DEFAULT, Variable.get('country'), sys.argv[1:]); sys.exit(3)"
    )
    assert project.cli("python", "-c", program, "--json", code=3).stdout == "eu fr ['--json']\n"
