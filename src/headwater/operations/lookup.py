"""Finding what a user names, or saying what is nearest to it."""

import contextlib
import re
from collections.abc import Iterable
from datetime import datetime

from headwater.model.assets import ByName, ByUri
from headwater.model.definitions import DagDefinition
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.events import StoredAsset
from headwater.model.limits import MAX_URI_CHARS
from headwater.model.queries import GetRuns, KnownDag
from headwater.model.runs import Dag, DagStatus, Run, TaskInstance
from headwater.operations.patterns import matching
from headwater.rules.dates import read_moment
from headwater.rules.payloads import check_text
from headwater.rules.shapes import Shape
from headwater.rules.suggestions import did_you_mean, nearest
from headwater.rules.uris import normalise_uri
from headwater.store import assets, dags, runs, tasks
from headwater.store.database import Transaction

_RUNS_COMPARED = 200


def require_dag(tx: Transaction, dag_id: str) -> Dag:
    check_text(dag_id, "The DAG id")
    if found := dags.get_dag(tx, dag_id):
        return found
    known = [dag.dag_id for dag in dags.list_dags(tx)]
    fix = did_you_mean(dag_id, known, otherwise="`headwater dags list` shows those that are.")
    raise NotFoundError(f"DAG {dag_id!r} is not known.{fix}")


def known_dag(tx: Transaction, dag_id: str) -> KnownDag:
    dag = require_dag(tx, dag_id)
    return KnownDag(dag, dags.get_definition(tx, dag.version_id))


def runnable_dag(tx: Transaction, dag_id: str) -> KnownDag:
    """One that may be given runs. Those of a broken file wait until it loads again."""
    known = known_dag(tx, dag_id)
    if known.dag.status is DagStatus.REMOVED:
        raise NotFoundError(
            f"DAG {dag_id!r} was removed from {known.dag.file}. Restore it to run it."
        )
    return known


def matching_dags(tx: Transaction, expression: str) -> list[Dag]:
    present = [dag for dag in dags.list_dags(tx) if dag.status is not DagStatus.REMOVED]
    matched = matching(expression, (dag.dag_id for dag in present))
    if found := [dag for dag in present if dag.dag_id in matched]:
        return found
    raise NotFoundError(
        f"No DAG's id matches {expression!r}." if expression else "No DAG is loaded."
    )


def require_run(tx: Transaction, dag_id: str, name: str | None, now: datetime) -> Run:
    """`name` is a run id or a logical date. With none, the run that was made last.

    A date with no offset is read in the zone of `now`.
    """
    require_dag(tx, dag_id)
    check_text(name or "", "The run id")
    if name is not None and (found := runs.find_run(tx, dag_id, name, _as_date(name, now))):
        return found
    recent = runs.search_runs(tx, GetRuns(dag_id, limit=_RUNS_COMPARED))
    if not recent:
        raise NotFoundError(f"DAG {dag_id!r} has no runs. `headwater why {dag_id}` says why.")
    if name is None:
        return max(recent, key=lambda run: run.id)
    if re.fullmatch(r"[\d./-]+", name):
        read_moment(name, now)
    close = nearest(name, (run.run_id for run in recent), cutoff=0)
    raise NotFoundError(
        f"DAG {dag_id!r} has no run with the id or logical date {name!r}. The nearest is {close!r}."
    )


def run_with_id(tx: Transaction, dag_id: str, run_id: str) -> Run:
    if found := runs.find_run(tx, dag_id, run_id):
        return found
    require_dag(tx, dag_id)
    raise NotFoundError(f"DAG {dag_id!r} has no run with the id {run_id!r}.")


def _as_date(text: str, now: datetime) -> datetime | None:
    with contextlib.suppress(InvalidError):
        return read_moment(text, now)
    return None


def require_tasks(definition: DagDefinition, task_ids: Iterable[str]) -> None:
    known = {task.task_id for task in definition.tasks}
    for task_id in task_ids:
        if task_id not in known:
            otherwise = f"`headwater tasks list {definition.dag_id}` shows its tasks."
            fix = did_you_mean(task_id, known, otherwise=otherwise)
            raise NotFoundError(f"DAG {definition.dag_id!r} has no task {task_id!r}.{fix}")


def require_instance(
    tx: Transaction,
    run: Run,
    task_id: str,
    map_index: int | None = None,
    iteration: int | None = None,
) -> TaskInstance:
    """Of a task in a loop, the last iteration unless one is named."""
    check_text(task_id, "The task id")
    instances = tasks.list_instances(tx, run.id, [task_id])
    if not instances:
        require_tasks(dags.get_definition(tx, run.version_id), [task_id])
    iteration = iteration or max((each.iteration for each in instances), default=0)
    chosen = [i for i in instances if i.iteration == iteration and map_index in (None, i.map_index)]
    if len(chosen) > 1:
        raise InvalidError(
            f"Task {task_id!r} is mapped. Choose with --map-index, from 0 to {len(chosen) - 1}."
        )
    if not chosen:
        raise NotFoundError(
            f"Run {run.run_id!r} has no such instance of task {task_id!r}. "
            f"`headwater tasks states-for-dag-run {run.dag_id} {run.run_id}` lists those it has."
        )
    return chosen[0]


def instance_with_index(tx: Transaction, run: Run, task_id: str, map_index: int) -> TaskInstance:
    """-1 is the index of a task that is not mapped. Of a task in a loop, the last iteration."""
    instances = tasks.list_instances(tx, run.id, [task_id])
    if chosen := [each for each in instances if each.map_index == map_index]:
        return max(chosen, key=lambda each: each.iteration)
    require_tasks(dags.get_definition(tx, run.version_id), [task_id])
    if instances and map_index == -1:
        raise NotFoundError(f"Task {task_id!r} is mapped. Give a map_index.")
    raise NotFoundError(
        f"Run {run.run_id!r} has no instance of task {task_id!r} with the map_index {map_index}."
    )


def require_mapped(definition: DagDefinition, task_id: str) -> None:
    require_tasks(definition, [task_id])
    if Shape(definition).nodes[task_id].width is None:
        raise NotFoundError(f"Task {task_id!r} of DAG {definition.dag_id!r} is not mapped.")


def asset_with_uri(tx: Transaction, uri: str) -> StoredAsset:
    check_text(uri, "The URI", MAX_URI_CHARS)
    try:
        normalised = normalise_uri(uri)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    if found := assets.find_assets(tx, ByUri(normalised)):
        return found[0]
    known = assets.list_assets(tx)
    named = next((each.uri for each in known if each.name == uri), None)
    close = named or nearest(normalised, (each.uri for each in known), cutoff=0)
    fix = f"The nearest known one is {close!r}." if close else "No DAG file declares any yet."
    raise NotFoundError(f"No asset has the URI {normalised!r}. {fix}")


def require_asset(tx: Transaction, name_or_uri: str) -> StoredAsset:
    check_text(name_or_uri, "The asset's name", MAX_URI_CHARS)
    try:
        return asset_with_uri(tx, name_or_uri)
    except (NotFoundError, InvalidError):
        if found := assets.find_assets(tx, ByName(name_or_uri)):
            return found[0]
    known = [text for each in assets.list_assets(tx) for text in (each.uri, each.name)]
    fix = did_you_mean(name_or_uri, known, otherwise="`headwater assets list` shows them all.")
    raise NotFoundError(f"No asset has the name or URI {name_or_uri!r}.{fix}")
