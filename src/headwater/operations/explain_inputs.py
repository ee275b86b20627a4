"""What became of the producers of an input that has not come."""

from collections.abc import Iterator, Sequence

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.queries import GetRuns
from headwater.model.states import TaskState
from headwater.rules.conditions import pointers_to
from headwater.rules.run_creation import standstill
from headwater.store import assets, dags, runs, tasks
from headwater.store.assets import Link
from headwater.store.database import Transaction


def describe_producers(tx: Transaction, missing: Sequence[AssetPointer]) -> Iterator[str]:
    for pointer in missing:
        producers = producers_of(tx, pointer)
        if not producers:
            yield f"No task has {pointer.value} as an outlet; it can only be posted from outside."
        for link in producers:
            yield f"{pointer.value} is made by {link.dag_id}.{link.task_id}, {_latest(tx, link)}."


def producers_of(tx: Transaction, pointer: AssetPointer) -> list[Link]:
    found = [] if isinstance(pointer, ByAlias) else assets.find_assets(tx, pointer)
    spellings = [pointer, *(each for asset in found for each in pointers_to(asset.uri, asset.name))]
    return [link for link in assets.list_links(tx, spellings) if link.role == "outlet"]


def _latest(tx: Transaction, link: Link) -> str:
    dag = dags.get_dag(tx, link.dag_id)
    if dag is not None and (stopped := standstill(dag)):
        return f"whose DAG is stopped: {stopped.text}"
    for run in runs.search_runs(tx, GetRuns(link.dag_id, limit=1)):
        instances = tasks.list_instances(tx, run.id, [link.task_id])
        for instance in sorted(instances, key=lambda i: i.state is TaskState.SUCCESS)[:1]:
            if instance.state is TaskState.NONE:
                return f"which has not started in its latest run, {run.run_id}"
            why = f" ({instance.reason.rstrip('.')})" if instance.reason else ""
            return f"which is in state {instance.state} in its latest run, {run.run_id}{why}"
    return "which has never run"
