"""One line for each thing that the scheduler announces."""

import functools
import os
from collections.abc import Callable, Iterable
from datetime import datetime

import click

from headwater.cli import wording
from headwater.cli.wording import STATE_COLOURS, inert, one_line, some_of
from headwater.model import happenings
from headwater.model.findings import Finding
from headwater.model.freshness import FreshnessState
from headwater.model.runs import Run
from headwater.model.states import TaskState
from headwater.rules.freshness import account
from headwater.rules.phrases import counted, duration, instance_name

_TAIL_BYTES = 16_384
_TAIL_LINES = 20
_INDENT = " " * 23
_TASK_LABELS = {
    TaskState.UP_FOR_RETRY: "retry",
    TaskState.UP_FOR_RESCHEDULE: "waiting",
    TaskState.DEFERRED: "waiting",
    TaskState.UPSTREAM_FAILED: "not run",
}


@functools.lru_cache(maxsize=1)
def _local_time(at: datetime) -> str:
    """The events of a batch share their time."""
    return f"{at.astimezone():%H:%M:%S.%f}"[:-3]


class Narrator:
    """The scheduler's listener. `every_task` adds tasks that did not fail, and failures' logs."""

    def __init__(self, write: Callable[[str], None], *, every_task: bool, colour: bool) -> None:
        self._write = write
        self._every_task = every_task
        self._colour = colour
        self._problems_by_file: dict[str, object] = {}
        self.announce_loads = False
        self.stamp: Callable[[datetime], str] = _local_time

    def __call__(self, happening: happenings.Happening) -> None:
        match happening:
            case happenings.FileChanged():
                self._file_changed(happening)
            case happenings.RunStarted():
                self._run_started(happening)
            case happenings.RunEnded():
                self._run_ended(happening)
            case happenings.TaskStarted():
                self._task_started(happening)
            case happenings.TaskEnded():
                self._task_ended(happening)
            case happenings.EventRecorded():
                self._event_recorded(happening)
            case happenings.FreshnessChanged(at, change):
                label = "late" if change.state is FreshnessState.LATE else "on time"
                self._line(at, label, STATE_COLOURS[change.state], account(change))
            case happenings.RoleChanged(at, leads):
                self._line(at, "leader" if leads else "standby", None, happening.message)
            case happenings.Trouble():
                self._line(happening.at, "trouble", "red", happening.message)

    def findings(self, at: datetime, findings: Iterable[Finding]) -> None:
        for finding in findings:
            text = f"{wording.place(finding)}{one_line(finding.message, 600)} {finding.fix}"
            self._line(at, "note", "yellow", text)

    def _line(self, at: datetime, label: str, colour: str | None, text: str) -> None:
        clock, label = self.stamp(at), label.ljust(8)
        if self._colour:
            clock, label = click.style(clock, dim=True), click.style(label, fg=colour)
        self._write(f"{clock} {label}  {inert(one_line(text, 1200))}\n")

    def _file_changed(self, change: happenings.FileChanged) -> None:
        if change.removed:
            self._problems_by_file.pop(change.file, None)
            self._line(change.at, "removed", "yellow", change.file)
            return
        if self.announce_loads and change.dag_ids:
            self._line(change.at, "loaded", None, f"{change.file}: {some_of(change.dag_ids)}")
        problems = (change.errors, change.findings)
        if self._problems_by_file.get(change.file) != problems:
            self._problems_by_file[change.file] = problems
            for error in change.errors:
                self._line(change.at, "error", "red", wording.place(error) + error.message)
            self.findings(change.at, change.findings)

    def _run_started(self, start: happenings.RunStarted) -> None:
        text = _run_name(start.run)
        if start.events:
            assets = some_of(dict.fromkeys(event.asset.name for event in start.events))
            text += f", for {counted(len(start.events), 'event')} on {assets}"
        self._line(start.at, "started", "cyan", text)

    def _run_ended(self, end: happenings.RunEnded) -> None:
        run = end.run
        text = _run_name(run) + _outcome(run.start_date, run.end_date, run.reason)
        self._line(end.at, run.state, STATE_COLOURS.get(run.state), text)

    def _task_started(self, start: happenings.TaskStarted) -> None:
        if start.hand_off_seconds is not None:
            task = f"{start.run.dag_id}.{instance_name(start.instance)}"
            delay = duration(start.hand_off_seconds)
            self._line(start.at, "hand-off", "blue", f"{task} began {delay} after its event")

    def _task_ended(self, end: happenings.TaskEnded) -> None:
        instance, state = end.instance, end.instance.state
        went_wrong = state in (TaskState.FAILED, TaskState.UP_FOR_RETRY)
        if not (went_wrong or self._every_task):
            return
        text = f"task {end.run.dag_id}.{instance_name(instance)}"
        text += _outcome(instance.start_date, instance.end_date, instance.reason)
        self._line(end.at, _TASK_LABELS.get(state, state), STATE_COLOURS.get(state), text)
        if went_wrong and end.log_path:
            lines = _tail(end.log_path) if self._every_task else [f"log: {end.log_path}"]
            self._write("".join(f"{_INDENT}| {inert(line)}\n" for line in lines))

    def _event_recorded(self, recorded: happenings.EventRecorded) -> None:
        event = recorded.event
        text = event.asset.name + (f" [{event.partition_key}]" if event.partition_key else "")
        if event.source_dag_id:
            text += f" from {event.source_dag_id}.{event.source_task_id}"
        if recorded.delivered_to:
            text += f" -> {some_of(recorded.delivered_to)}"
        if recorded.dropped_for:
            text += f"; dropped for {some_of(f'{d} ({why})' for d, why in recorded.dropped_for)}"
        self._line(recorded.at, "event", "magenta", text)
        for warning in event.warnings:
            self._line(recorded.at, "warning", "yellow", f"{event.asset.name}: {warning}")


def _run_name(run: Run) -> str:
    return f"{run.dag_id} ({run.run_id})"


def _outcome(start: datetime | None, end: datetime | None, reason: str | None) -> str:
    took = wording.elapsed(start, end)
    return (f" in {took}" if took else "") + (f": {one_line(reason, 600)}" if reason else "")


def _tail(path: str) -> list[str]:
    try:
        with open(path, "rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return log.read(_TAIL_BYTES).decode(errors="replace").splitlines()[-_TAIL_LINES:]
    except OSError:
        return []
