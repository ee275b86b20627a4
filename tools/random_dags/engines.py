"""Running generated files on each of the two schedulers."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

RUN_TIMEOUT_SECONDS = 300

_STARTER = """
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG

with DAG("starter"):
    for dag_id in {!r}:
        TriggerDagRunOperator(task_id=dag_id, trigger_dag_id=dag_id)
"""

Place = tuple[str, int, int]
"""Task id, loop iteration and map index."""


@dataclass(frozen=True)
class Outcome:
    state: str
    tasks: dict[Place, str]


def airflow_version(python: Path) -> str:
    script = (
        "from importlib.metadata import distributions; "
        "print(next(found.version for found in distributions() "
        "if found.name in ('apache-airflow', 'apache-airflow-core')))"
    )
    return subprocess.check_output([python, "-c", script], text=True).strip()


def run_on_airflow(python: Path, files: Sequence[Path], cache: Path) -> None:
    """Run the files that have no stored outcome yet, all in one process."""
    missing = [file for file in files if not file.with_suffix(".json").exists()]
    if not missing:
        return
    log = cache / "airflow.log"
    print(f"Running {len(missing)} DAGs on Airflow. Its log is {log}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as home, log.open("w") as output:
        dags = Path(home, "dags")
        dags.mkdir()
        for file in missing:
            (dags / file.name).write_text(file.read_text())
        environment = {
            **_own_environment(),
            "AIRFLOW_HOME": home,
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
        }
        command = [python, "-P", Path(__file__).with_name("on_airflow.py"), cache]
        done = subprocess.run(command, env=environment, stdout=output, stderr=output, check=False)
    if done.returncode:
        raise SystemExit(f"Airflow stopped with status {done.returncode}. See {log}")


def airflow_outcome(file: Path) -> Outcome:
    stored = json.loads(file.with_suffix(".json").read_text())
    tasks = {(task_id, turn, index): state for task_id, turn, index, state in stored["tasks"]}
    return Outcome(stored["state"], tasks)


def run_on_headwater(sources: Mapping[str, str]) -> dict[str, Outcome]:
    """Run DAGs, given by id, with one `headwater run` of a DAG that triggers them all."""
    with tempfile.TemporaryDirectory() as home:
        dags = Path(home, "dags")
        dags.mkdir()
        for name, source in {**sources, "starter": _STARTER.format(list(sources))}.items():
            (dags / f"{name}.py").write_text(source)
        done = subprocess.run(
            [sys.executable, "-m", "headwater", "run", dags, "starter", "--json"],
            env={**_own_environment(), "HEADWATER_HOME": str(Path(home, "state"))},
            capture_output=True,
            text=True,
            timeout=RUN_TIMEOUT_SECONDS,
            check=False,
        )
    runs = {run["dag_id"]: run for run in json.loads(done.stdout or "{}").get("runs", ())}
    if missing := [dag_id for dag_id in sources if dag_id not in runs]:
        raise RuntimeError(f"Headwater did not run {', '.join(missing)}:\n{done.stderr[-2000:]}")
    return {dag_id: _outcome(runs[dag_id]) for dag_id in sources}


def _outcome(run: dict) -> Outcome:
    tasks = {
        (task["task_id"], task.get("iteration", 0), task["map_index"]): task["state"] or "none"
        for task in run["tasks"]
    }
    return Outcome(run["state"], tasks)


def _own_environment() -> dict[str, str]:
    foreign = ("AIRFLOW", "HEADWATER_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}


def place_name(place: Place) -> str:
    task_id, iteration, index = place
    return task_id + f"[{index}]" * (index >= 0) + f"#{iteration}" * (iteration > 0)


def differences(airflow: Outcome, headwater: Outcome) -> list[str]:
    found = []
    if airflow.state != headwater.state:
        found.append(f"the run: Airflow {airflow.state}, Headwater {headwater.state}")
    for place in sorted(airflow.tasks.keys() | headwater.tasks.keys()):
        theirs, ours = (outcome.tasks.get(place, "absent") for outcome in (airflow, headwater))
        if theirs != ours:
            found.append(f"{place_name(place)}: Airflow {theirs}, Headwater {ours}")
    return found
