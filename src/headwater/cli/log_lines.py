"""What the scheduler announces, as JSON lines for a log collector. They hold no conf or extra."""

from collections.abc import Callable, Iterable
from datetime import datetime

from headwater.app.json_logs import json_line
from headwater.model import happenings
from headwater.model.findings import Finding
from headwater.model.freshness import FreshnessState
from headwater.model.runs import Run, TaskInstance
from headwater.rules.freshness import account

_LEVELS = {"failed": "error", "up_for_retry": "warning"}


class JsonLog:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def line(self, at: datetime, level: str, event: str, message: str, **fields: object) -> None:
        text = json_line(at, level, "headwater.scheduler", message, event=event, **fields)
        self._write(f"{text}\n")

    def findings(self, at: datetime, findings: Iterable[Finding]) -> None:
        for each in findings:
            place = {"file": each.file, "line": each.line}
            self.line(at, "warning", "finding", each.message, code=each.code, **place)

    def __call__(self, happening: happenings.Happening) -> None:
        match happening:
            case happenings.FileChanged():
                self._file_changed(happening)
            case happenings.RunStarted(at, run, events):
                self._of_run(at, "run_started", run, event_ids=[each.id for each in events])
            case happenings.RunEnded(at, run):
                self._of_run(at, "run_ended", run)
            case happenings.TaskStarted(at, run, instance, seconds):
                self._of_task(at, "task_started", run, instance, hand_off_seconds=seconds)
            case happenings.TaskEnded(at, run, instance, log_path):
                self._of_task(at, "task_ended", run, instance, log_path=log_path)
            case happenings.EventRecorded():
                self._event_recorded(happening)
            case happenings.FreshnessChanged(at, change):
                level = "warning" if change.state is FreshnessState.LATE else "info"
                fields = {"uri": change.uri, "state": change.state}
                self.line(at, level, "freshness_changed", account(change), **fields)
            case happenings.RoleChanged(at, leads):
                self.line(at, "info", "role_changed", happening.message, leads=leads)
            case happenings.Trouble(at, message):
                self.line(at, "error", "trouble", message)

    def _file_changed(self, change: happenings.FileChanged) -> None:
        at, file = change.at, change.file
        if change.removed:
            self.line(at, "info", "file_removed", f"{file} was removed", file=file)
        elif change.dag_ids:
            self.line(at, "info", "file_loaded", f"{file} loaded", file=file, dags=change.dag_ids)
        for error in change.errors:
            self.line(at, "error", "import_error", error.message, file=error.file, line=error.line)
        self.findings(at, change.findings)

    def _of_run(self, at: datetime, event: str, run: Run, **more: object) -> None:
        fields = {"dag_id": run.dag_id, "run_id": run.run_id, "state": run.state, **more}
        message = f"{run.dag_id} ({run.run_id}): {run.state}"
        self.line(at, _LEVELS.get(run.state, "info"), event, message, reason=run.reason, **fields)

    def _of_task(
        self, at: datetime, event: str, run: Run, task: TaskInstance, **more: object
    ) -> None:
        fields = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": task.task_id, **more}
        fields |= {"map_index": task.map_index, "try_number": task.try_number, "state": task.state}
        message = f"{run.dag_id}.{task.task_id} ({run.run_id}): {task.state}"
        self.line(at, _LEVELS.get(task.state, "info"), event, message, reason=task.reason, **fields)

    def _event_recorded(self, recorded: happenings.EventRecorded) -> None:
        event = recorded.event
        self.line(
            recorded.at,
            "warning" if event.warnings else "info",
            "event_recorded",
            " ".join([f"{event.asset.name} was updated.", *event.warnings]),
            event_id=event.id,
            uri=event.asset.uri,
            dag_id=event.source_dag_id,
            run_id=event.source_run_id,
            task_id=event.source_task_id,
            delivered_to=recorded.delivered_to,
            dropped_for=dict(recorded.dropped_for),
        )
