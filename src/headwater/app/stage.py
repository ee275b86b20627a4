"""Playing the tasks of a simulation."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.executors.virtual import EverReadyExecutor
from headwater.model.cues import Cue
from headwater.model.definitions import SensorLink, TaskDefinition, TriggerLink
from headwater.model.errors import NotFoundError
from headwater.model.jobs import Job, JobReport, Outcome, RunTask, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.queries import Triggered, TriggerRun
from headwater.model.runs import Run
from headwater.rules import acting
from headwater.rules.suggestions import did_you_mean


class Stage:
    def __init__(
        self, loads: Sequence[FileLoad], start: datetime, task_time: timedelta, catch_up: bool
    ) -> None:
        self._had_runs_until = None if catch_up else start
        self._schedules = {d.dag_id: d.schedule for load in reversed(loads) for d in load.dags}
        self.executor = EverReadyExecutor(loads, start, self._perform)
        self._task_time = task_time
        self._cues: list[Cue] = []
        self._tasks: dict[tuple[str, str], TaskDefinition] = {
            (dag.dag_id, task.task_id): task
            for load in reversed(loads)
            for dag in load.dags
            for task in dag.tasks
        }

    def add_cue(self, cue: Cue) -> None:
        fitting = [task for name, task in self._tasks.items() if acting.fits(cue, *name)]
        if not fitting:
            names = [text for name in self._tasks for text in (name[0], ".".join(name))]
            fix = did_you_mean(cue.pattern, names, otherwise="Write DAG_ID or DAG_ID.TASK_ID.")
            raise NotFoundError(f"No DAG or task matches {cue.pattern!r}.{fix}")
        self._cues.append(cue)

    def _seeks_the_past(self, task: TaskDefinition, run: Run) -> bool:
        """The runs from before the start are taken to have succeeded, and are not in the store."""
        link, until = task.link, self._had_runs_until
        if not isinstance(link, SensorLink) or link.delta is None or until is None:
            return False
        target = self._schedules.get(link.wait.dag_id)
        return bool(target and acting.was_due_before(target, run.order_date - link.delta, until))

    def _perform(self, ticket: int, job: Job) -> None:
        if not isinstance(job, RunTask):
            self.executor.report(ticket, JobReport())
            return
        task, now = self._tasks[job.run.dag_id, job.instance.task_id], self.executor.now
        cue = acting.cue_for(self._cues, job, self._task_time, task)
        if self._seeks_the_past(task, job.run):
            task = replace(task, link=None)
        takes, report = acting.act(job, task, cue, now)
        link = task.link
        if not isinstance(link, TriggerLink) or job.deferral or report.outcome != Outcome.SUCCESS:
            self.executor.report(ticket, report, takes)
            return

        def go_on(answer: object) -> None:
            if isinstance(answer, Triggered):
                self.executor.report(ticket, acting.after_triggering(link, answer.run, report))
            else:
                self.executor.report(ticket, TaskReport(Outcome.FAILED, str(answer)))

        # Real triggers never come in the same microsecond, which would make them one run.
        moment = now + takes + timedelta(microseconds=ticket)
        request = TriggerRun(
            link.dag_id, logical_date=moment, by_operator=True, data_dates=job.run.data_dates
        )
        self.executor.ask(ticket, request, takes, go_on)
