"""`dag.test()`: one real run of the DAG in a scratch store, by way of `headwater run`."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from headwater.sdk import findings
from headwater.sdk.enums import DagRunState, TaskInstanceState
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.gaps import UnsupportedError

_UNDER_TEST = "_HEADWATER_DAG_UNDER_TEST"


@dataclass(frozen=True)
class TrialTask:
    task_id: str
    map_index: int
    state: TaskInstanceState | None


@dataclass(frozen=True)
class TrialRun:
    """How the run ended. Its store is gone, so there is nothing more to look up."""

    dag_id: str
    run_id: str
    state: DagRunState
    task_instances: tuple[TrialTask, ...]

    def get_state(self) -> DagRunState:
        return self.state

    def get_task_instances(self, state: Any = None) -> list[TrialTask]:
        wanted = [state] if isinstance(state, str) else state
        return [each for each in self.task_instances if wanted is None or each.state in wanted]

    def get_task_instance(self, task_id: str, *, map_index: int = -1) -> TrialTask | None:
        found = {(each.task_id, each.map_index): each for each in self.task_instances}
        return found.get((task_id, map_index))


def run_dag_test(
    dag: Any,
    execution_date: datetime | None = None,
    run_conf: dict[str, Any] | None = None,
    conn_file_path: str | None = None,
    variable_file_path: str | None = None,
    use_executor: bool = True,
    mark_success_pattern: re.Pattern[str] | str | None = None,
    *,
    logical_date: datetime | None = None,
    run_after: datetime | None = None,
) -> TrialRun | None:
    """Tasks always run in processes of their own, whatever `use_executor` says."""
    if os.environ.get(_UNDER_TEST) == dag.dag_id:
        message = f"dag.test() is called whenever the file of {dag.dag_id!r} is imported."
        findings.report("dag-test", message, 'Put it under `if __name__ == "__main__":`.')
        return None
    if dag.partial:
        raise UnsupportedError(
            "A partial_subset() cannot be tested, as the run imports the whole DAG afresh. "
            "Give mark_success_pattern for the tasks to leave out, or use `headwater tasks test`."
        )
    if run_after is not None:
        raise UnsupportedError("dag.test(run_after=...) is not supported. Give logical_date.")
    command = [sys.executable, "-m", "headwater", "run", "--json"]
    if moment := logical_date or execution_date:
        command.append(f"--logical-date={moment.isoformat()}")
    if run_conf:
        command.append(f"--conf={json.dumps(run_conf, default=str)}")
    if mark_success_pattern is not None:
        pattern = getattr(mark_success_pattern, "pattern", mark_success_pattern)
        command.append(f"--mark-success-pattern={pattern}")
    environment = {
        **os.environ,
        **_as_environment("AIRFLOW_CONN_", conn_file_path),
        **_as_environment("AIRFLOW_VAR_", variable_file_path),
        _UNDER_TEST: dag.dag_id,
    }
    command += ["--", dag.fileloc, dag.dag_id]
    return _result(dag, subprocess.run(command, env=environment, stdout=subprocess.PIPE))


def _as_environment(prefix: str, path: str | None) -> dict[str, str]:
    """A file of Variables or Connections, in JSON, YAML or as `name=value` lines."""
    if path is None:
        return {}
    from headwater.sdk.secret_files import entries_in

    return {
        prefix + str(name).upper(): value if isinstance(value, str) else json.dumps(value)
        for name, value in entries_in(path).items()
    }


def _result(dag: Any, done: subprocess.CompletedProcess[bytes]) -> TrialRun:
    try:
        run = json.loads(done.stdout)["runs"][0]
    except (ValueError, LookupError):
        raise AirflowException(
            f"dag.test() could not run {dag.dag_id!r}; the cause is printed above. The run imports "
            f"{dag.fileloc} afresh, so the DAG must be made when that file is imported."
        ) from None
    tasks = tuple(
        TrialTask(task["task_id"], task["map_index"], _state(task["state"]))
        for task in run["tasks"]
    )
    return TrialRun(run["dag_id"], run["run_id"], DagRunState(run["state"]), tasks)


def _state(text: str | None) -> TaskInstanceState | None:
    return None if text in (None, "none") else TaskInstanceState(text)
