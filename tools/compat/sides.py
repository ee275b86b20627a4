"""What each side makes of the examples: their tasks and edges, and their final task states."""

import json
import shutil
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tools.compat import sandbox
from tools.compat.exceptions import CLOCK_BOUND, PASSED_OVER, RUN_CONF

Edges = dict[str, list[str]]
"""Each task's downstream tasks, sorted."""
States = Counter[tuple[str, int, str | None]]
"""Task id, map index and state. A task in a loop occurs once per iteration."""

_PASSED_OVER = "|".join(PASSED_OVER)
_RUN_TIMEOUT_SECONDS = 900
"""One example waits ten minutes for a sensor to time out."""


@dataclass(frozen=True)
class Loaded:
    file: str
    edges: Edges


@dataclass(frozen=True)
class Airflow:
    """Its answers are kept in `project`, since getting them takes many minutes."""

    venv: Path
    project: Path

    @property
    def logical_date(self) -> str:
        """After every example's start date, and the same for both sides on later days."""
        if not (note := self.project / "logical-date").exists():
            note.write_text(datetime.now(UTC).replace(microsecond=0).isoformat())
        return note.read_text()

    def load(self) -> dict[str, Loaded]:
        if not (path := self.project / "results/structure.json").exists():
            self._ask([])
        if not path.exists():
            sys.exit(f"Airflow did not load its examples. See {self.project}/logs/airflow.log")
        dags = json.loads(path.read_text())
        return {dag_id: Loaded(dag["file"], dag["tasks"]) for dag_id, dag in sorted(dags.items())}

    def run(self, dag_ids: Sequence[str]) -> dict[str, States]:
        paths = {each: self.project / f"results/states.{each}.json" for each in dag_ids}
        for path in (paths[each] for each in CLOCK_BOUND & paths.keys()):
            if path.exists() and path.stat().st_mtime // 3600 != time.time() // 3600:
                path.unlink()
        if missing := [each for each in dag_ids if not paths[each].exists()]:
            print(f"Running {len(missing)} examples on real Airflow, once", flush=True)
            self._ask(missing)
        return {
            dag_id: Counter(map(tuple, json.loads(path.read_text())))
            for dag_id, path in paths.items()
            if path.exists()
        }

    def _ask(self, dag_ids: Sequence[str]) -> None:
        (results := self.project / "results").mkdir(exist_ok=True)
        environment = {
            "AIRFLOW_HOME": str(self.project / "airflow-home"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.project / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            # Airflow 2 makes this Connection by itself; on 3 the FileSensor example needs it set.
            "AIRFLOW_CONN_FS_DEFAULT": '{"conn_type": "fs", "extra": {"path": "/"}}',
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "600",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        }
        script = Path(__file__).with_name("oracle.py")
        command = [self.venv / "bin/python", "-P", script, results]
        confs = json.dumps({each: RUN_CONF.get(each) for each in dag_ids})
        command += [self.logical_date, _PASSED_OVER, confs]
        log = self.project / "logs/airflow.log"
        sandbox.run(command, self.project / "airflow-scratch", environment, log)


@dataclass(frozen=True)
class Headwater:
    project: Path
    libraries: Path

    def load(self) -> tuple[dict[str, Loaded], dict[str, str]]:
        """The DAGs, and the error of each file that has one."""
        report = self._cli("check", ["check", str(self.project / "dags")])
        if report is None:
            sys.exit(f"headwater check printed no report. See {self.project}/logs/check.log")
        dags = {
            dag["dag_id"]: Loaded(
                dag["file"], {task["task_id"]: sorted(task["downstream"]) for task in dag["tasks"]}
            )
            for dag in report["dags"]
        }
        return dags, {error["file"]: error["message"] for error in report["errors"]}

    def run(self, dag_id: str, known: dict[str, Loaded], logical_date: str) -> States | None:
        folder = self._folder_for(dag_id, known)
        options = ["--logical-date", logical_date, "--mark-success-pattern", _PASSED_OVER]
        options += ["--conf", json.dumps(RUN_CONF.get(dag_id, {}))]
        report = self._cli(dag_id, ["run", str(folder), dag_id, *options])
        if not report or not report.get("runs"):
            return None
        return Counter(
            (task["task_id"], task["map_index"], None if task["state"] == "none" else task["state"])
            for task in report["runs"][0]["tasks"]
        )

    def _folder_for(self, dag_id: str, known: dict[str, Loaded]) -> Path:
        """Only the DAG's file and those of the DAGs that it names, so that a run starts quickly."""
        source, folder = self.project / "dags", self.project / "runs" / dag_id / "dags"
        text = (source / known[dag_id].file).read_text()
        needed = {dag.file for each, dag in known.items() if each == dag_id or f'"{each}"' in text}
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.py"))
        for file in needed:
            shutil.copy(source / file, folder / file)
        return folder

    def _cli(self, name: str, arguments: list[str]) -> dict | None:
        scratch = self.project / "headwater-scratch" / name
        environment = {"PYTHONPATH": f"{self.project / 'library'}:{self.libraries}"}
        command = [sys.executable, "-m", "headwater", *arguments, "--json"]
        log = self.project / f"logs/{name}.log"
        shutil.rmtree(scratch, ignore_errors=True)
        output = sandbox.run(command, scratch, environment, log, _RUN_TIMEOUT_SECONDS)
        return json.loads(output) if output else None
