"""Running or rendering one task alone, in a scratch store."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from headwater.app.run import AmendingExecutor, rehearsing
from headwater.model.base import Record
from headwater.model.definitions import (
    DagDefinition,
    FixedWidth,
    GroupDefinition,
    ResultWidth,
    Retries,
    TaskDefinition,
    Width,
)
from headwater.model.errors import HeadwaterError, InvalidError, NotFoundError
from headwater.model.happenings import Happening
from headwater.model.jobs import CancelTrigger, Job, RunTask, SendAlert, StartTrigger
from headwater.model.queries import TriggerRun
from headwater.model.runs import Run, TaskInstance
from headwater.model.settings import Settings
from headwater.model.states import TriggerRule
from headwater.rules.suggestions import did_you_mean


class TaskTrial(Record, frozen=True):
    dag_id: str
    task_id: str
    logical_date: datetime | None
    conf: dict[str, Any]
    only_render: bool


class Tried(Record, frozen=True):
    run: Run
    instance: TaskInstance
    rendered_fields: dict[str, Any]
    log: str


class _Isolating(AmendingExecutor):
    """The DAG has the one task only, and no DAG listens to its events."""

    def __init__(self, settings: Settings, only: str | None, trial: TaskTrial) -> None:
        super().__init__(settings, watch=False, only=only)
        self._trial = trial
        self.refusal: HeadwaterError | None = None

    def amend(self, dag: DagDefinition) -> DagDefinition:
        deaf = replace(dag.schedule, condition=None, gated=False, start_date=None, end_date=None)
        if dag.dag_id != self._trial.dag_id:
            return replace(dag, schedule=deaf)
        bare = DagDefinition(dag.dag_id, dag.file, schedule=deaf, dialect=dag.dialect)
        try:
            task, groups = _alone(dag, self._trial.task_id)
        except HeadwaterError as error:
            self.refusal = error
            return bare
        return replace(bare, tasks=(task,), groups=groups, assets=dag.assets, params=dag.params)

    def send(self, ticket: int, message: Job | SendAlert | StartTrigger | CancelTrigger) -> None:
        if isinstance(message, RunTask) and self._trial.only_render:
            message = replace(message, only_render=True)
        super().send(ticket, message)


def _alone(dag: DagDefinition, task_id: str) -> tuple[TaskDefinition, tuple[GroupDefinition, ...]]:
    tasks = {task.task_id: task for task in dag.tasks}
    if task_id not in tasks:
        hint = did_you_mean(task_id, tasks)
        raise NotFoundError(f"DAG {dag.dag_id!r} has no task {task_id!r}.{hint}")
    task, groups = tasks[task_id], {group.group_id: group for group in dag.groups}
    around: list[GroupDefinition] = []
    group_id = task.group_id
    while group_id is not None:
        around.insert(0, replace(groups[group_id], loop=None))
        group_id = groups[group_id].parent_id
    if any(map(_needs_a_result, [task.width, *(group.width for group in around)])):
        raise InvalidError(
            f"Task {task_id!r} is mapped over another task's result, so it cannot go alone. "
            f"Use `headwater dags test {dag.dag_id}`."
        )
    free = replace(task, upstream=(), trigger_rule=TriggerRule.ALL_SUCCESS, retries=Retries())
    free = replace(free, start_date=None, end_date=None, is_setup=False, is_teardown=False)
    return replace(free, inert=False), tuple(around)


def _needs_a_result(width: Width | None) -> bool:
    if width is None or isinstance(width, FixedWidth):
        return False
    return isinstance(width, ResultWidth) or any(map(_needs_a_result, width.parts))


def try_task(
    settings: Settings, trial: TaskTrial, listener: Callable[[Happening], None], only: str | None
) -> list[Tried]:
    """One for each instance of the task."""
    moment = trial.logical_date or datetime.now(UTC)
    request = TriggerRun(trial.dag_id, None, moment, moment, trial.conf)
    with rehearsing(settings, lambda s: _Isolating(s, only, trial), listener) as (play, executor):
        run, instances = play.play(request)[0]
        if executor.refusal is not None:
            raise executor.refusal
        return [Tried(run, i, play.rendered_fields(i), play.log(run, i)) for i in instances]
