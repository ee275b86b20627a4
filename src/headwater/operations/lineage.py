"""The inputs and outputs of a run or of one try."""

from collections.abc import Iterable

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.lineage import Milestone
from headwater.store.assets import find_assets
from headwater.store.dags import get_definition
from headwater.store.database import Transaction
from headwater.store.lineage import triggering_uris, updated_uris


def inputs_and_outputs(tx: Transaction, milestone: Milestone) -> tuple[list[str], list[str]]:
    """As URIs. A try names the outlets that it means to write, and at its end those it wrote."""
    run_id, tried = milestone.dag_run_id, milestone.task
    if tried is None:
        is_start = milestone.transition == "START"
        written = [] if is_start else updated_uris(tx, run_id, None, milestone.at)
        return triggering_uris(tx, run_id), written
    tasks = get_definition(tx, milestone.version_id).tasks
    task = next((each for each in tasks if each.task_id == tried.task_id), None)
    if task is None:
        return [], []
    if milestone.transition == "COMPLETE":
        written = updated_uris(tx, run_id, tried, milestone.at) if tried.succeeded else []
        return _uris(tx, task.inlets), written
    return _uris(tx, task.inlets), _uris(tx, (o for o in task.outlets if type(o) is not ByAlias))


def _uris(tx: Transaction, pointers: Iterable[AssetPointer]) -> list[str]:
    return sorted({asset.uri for pointer in pointers for asset in find_assets(tx, pointer)})
