"""Lets a real Airflow schedule some DAGs on loopback, and then switches them to Headwater.

    python -m tools.switch_from_airflow PATH/TO/AIRFLOW/VENV

It exits with 1 if a claim fails.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support.project import PASSWORD, Project, wait_for
from tools.cross_airflow import PATIENCE_SECONDS, Airflow

ORDERS, RATES, STOCK = "s3://lake/orders", "s3://lake/rates", "s3://lake/stock"

# Both sides load this file. The last day stands for the time that passes during the switch.
DAGS = f"""
import os
from datetime import datetime

from airflow import DAG
if os.environ["MAJOR"] == "2":
    from airflow import Dataset as Asset
    from airflow.operators.bash import BashOperator
    from airflow.operators.empty import EmptyOperator
else:
    from airflow.sdk import Asset
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator

LATER = 2 if os.environ["SIDE"] == "headwater" else 0
NOTE = 'echo "{{{{ dag.dag_id }}}} {{{{ ds }}}} $SIDE" >> "$OUT/ran"'

def daily(dag_id, last_day, paused=False):
    days = dict(start_date=datetime(2024, 3, 1), end_date=datetime(2024, 3, last_day))
    return DAG(dag_id, schedule="@daily", catchup=True, is_paused_upon_creation=paused, **days)

def on(dag_id, *uris):
    inputs = [Asset(uri) for uri in uris]
    start = datetime(2024, 3, 1)
    return DAG(dag_id, schedule=inputs, start_date=start, is_paused_upon_creation=False)

with daily("orders", 2 + LATER):
    BashOperator(task_id="t", bash_command=NOTE, depends_on_past=True, outlets=[Asset("{ORDERS}")])
with daily("rates", 1):
    BashOperator(task_id="t", bash_command=NOTE, outlets=[Asset("{RATES}")])
with daily("broken", 1 + LATER):
    BashOperator(task_id="t", bash_command=NOTE + "; false", depends_on_past=True)
with daily("stuck", 1):
    BashOperator(task_id="t", bash_command=NOTE, pool="shut")
with daily("resting", 1, paused=True):
    BashOperator(task_id="t", bash_command=NOTE)
with on("half_met", "{RATES}", "{STOCK}"):
    EmptyOperator(task_id="t")
with on("served", "{RATES}"):
    EmptyOperator(task_id="t")
if not LATER:
    left_behind = DAG("left_behind", schedule=None)
"""
SETTLED_THERE = {
    "orders": ["success", "success"],
    "rates": ["success"],
    "broken": ["failed"],
    "stuck": ["running"],
    "served": ["success"],
}
RAN = [
    "broken 2024-03-01 airflow",
    "orders 2024-03-01 airflow",
    "orders 2024-03-02 airflow",
    "orders 2024-03-03 headwater",
    "orders 2024-03-04 headwater",
    "rates 2024-03-01 airflow",
]


def get(airflow, path):
    return airflow.http.get(f"/api/v{airflow.major - 1}{path}").raise_for_status().json()


def states_there(airflow):
    found = {}
    for run in get(airflow, "/dags/~/dagRuns")["dag_runs"]:
        found.setdefault(run["dag_id"], []).append(run["state"])
    return found


def is_scheduling(airflow):
    health = get(airflow, "/health" if airflow.major == 2 else "/monitor/health")
    return health["scheduler"]["status"] == "healthy"


@contextmanager
def scheduling(airflow):
    with (airflow.home / "scheduler.log").open("w") as log:
        process = subprocess.Popen(
            ["airflow", "scheduler", "--skip-serve-logs"],
            env=airflow.env,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def prepare(airflow, project):
    (airflow.home / "dags" / "producer.py").unlink()
    (airflow.home / "dags" / "shop.py").write_text(DAGS)
    project.write("shop.py", DAGS)
    dialect = "2" if airflow.major == 2 else max(airflow.version[:3], "3.3")
    project.write("headwater.toml", f'airflow_version = "{dialect}"')
    shared = {"MAJOR": str(airflow.major), "OUT": str(project.out)}
    project.env |= shared | {"SIDE": "headwater"}
    project.env |= {"AIRFLOW_USERNAME": "admin", "AIRFLOW_PASSWORD": PASSWORD}
    airflow.env |= shared | {
        "SIDE": "airflow",
        "NO_PROXY": "127.0.0.1",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": str(PATIENCE_SECONDS),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{airflow.url}/execution/",
        # The list of DAGs then takes two pages.
        "AIRFLOW__API__MAXIMUM_PAGE_LIMIT": "7",
    }
    airflow.install()


def claim(text, found, expected):
    assert found == expected, f"{text}: {found} is not {expected}"
    print(f"ok: {text}", flush=True)


def rehearse(airflow, project):
    project.cli("import-airflow", airflow.url, project.dags, "--dry-run")
    claim("a dry run makes no store", (project.home / "headwater.db").exists(), False)
    project.cli("import-airflow", airflow.url, project.dags)
    unpaused = project.sql("SELECT dag_id FROM dag WHERE NOT is_paused")
    claim("nothing is unpaused while Airflow's scheduler runs", unpaused, [])


def switch(airflow, project):
    print(project.cli("import-airflow", airflow.url, project.dags).stdout, flush=True)
    server = project.up(unpause=False)
    project.wait_for_runs("orders", *["success"] * 4)
    project.wait_for_runs("broken", "failed", "running", "running")
    again = project.json("import-airflow", airflow.url)
    copied = sum(dag["runs"] + dag["queued_events"] for dag in again["dags"])
    claim("a repeat beside `up` copies nothing", copied, 0)
    claim("a DAG that is not here is named", again["unknown_dags"], ["left_behind"])
    claim("a half-met condition starts nothing", project.run_states("half_met"), [])
    server.post(STOCK)
    project.wait_for_runs("half_met", "success")
    taken = project.sql(
        "SELECT uri, source_dag_id, data_date FROM delivery"
        " JOIN asset_event e ON e.id = event_id JOIN asset a ON a.id = asset_id"
        " WHERE dag_id = 'half_met' AND state = 'consumed' ORDER BY uri"
    )
    expected = [(RATES, "rates", "2024-03-01"), (STOCK, None, None)]
    claim("its other half completes it, with the data date kept", taken, expected)
    claim("the queued event wakes nobody else", project.run_states("served"), ["success"])
    held = project.task_states("broken", "t")
    claim("depends_on_past sees Airflow's failure", held, ["failed", None, None])
    claim("an unfinished run is not started again", project.run_states("stuck"), ["failed"])
    claim("a paused DAG stays so", project.run_states("resting"), [])
    claim(
        "pools are copied", project.sql("SELECT slots FROM slot_pool WHERE pool = 'shut'"), [(0,)]
    )
    ran = sorted((project.out / "ran").read_text().splitlines())
    claim("every date ran once, on one side", ran, RAN)


@contextmanager
def settled(airflow):
    pool = {"name": "shut", "slots": 0, "include_deferred": False}
    airflow.http.post(f"/api/v{airflow.major - 1}/pools", json=pool).raise_for_status()
    with scheduling(airflow):
        wait_for(
            lambda: states_there(airflow) == SETTLED_THERE,
            lambda: f"Airflow's runs, which are {states_there(airflow)}",
            PATIENCE_SECONDS,
            pause_seconds=2,
        )
        yield


def main(venv):
    with tempfile.TemporaryDirectory() as folder, closing(Project(folder)) as project:
        airflow = Airflow(Path(venv).absolute(), Path(folder, "airflow"))
        print(f"Airflow {airflow.version}", flush=True)
        prepare(airflow, project)
        with airflow.serving():
            with settled(airflow):
                rehearse(airflow, project)
            wait_for(lambda: not is_scheduling(airflow), "Airflow's scheduler to stop", 120, 1)
            switch(airflow, project)


if __name__ == "__main__":
    main(*sys.argv[1:])
