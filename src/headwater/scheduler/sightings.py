"""Looking up the runs and tasks that a wait for another DAG is about."""

from datetime import datetime

from headwater.model.queries import GetRuns
from headwater.model.runs import Run
from headwater.model.waits import DagWait, WaitVerdict
from headwater.rules.shapes import Shape
from headwater.rules.waits import Sighting, judge
from headwater.store import dags, runs, tasks
from headwater.store.database import Transaction


def judge_wait(tx: Transaction, wait: DagWait) -> WaitVerdict:
    found: dict[datetime | str | None, Run] = {}
    if wait.logical_dates:
        dated = runs.search_runs(tx, GetRuns(wait.dag_id, logical_dates=wait.logical_dates))
        found.update((run.logical_date, run) for run in dated)
    if wait.run_ids:
        named = runs.search_runs(tx, GetRuns(wait.dag_id, run_ids=wait.run_ids))
        found.update((run.run_id, run) for run in named)
    return judge(wait, [_sight(tx, wait, each, found.get(each)) for each in sought_by(wait)])


def sought_by(wait: DagWait) -> tuple[datetime | str, ...]:
    return (*wait.logical_dates, *wait.run_ids)


def _sight(tx: Transaction, wait: DagWait, sought: datetime | str, run: Run | None) -> Sighting:
    if run is None or (not wait.task_ids and wait.group_id is None):
        return Sighting(sought, run)
    task_ids = wait.task_ids
    if wait.group_id is not None:
        shape = Shape(dags.get_definition(tx, run.version_id))
        known = any(group.group_id == wait.group_id for group in shape.definition.groups)
        task_ids = tuple(shape.tasks_in_group(wait.group_id)) if known else ()
    return Sighting(sought, run, task_ids, tuple(tasks.list_instances(tx, run.id, task_ids)))
