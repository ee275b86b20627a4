"""The tasks of a DAG's latest version."""

from fastapi import Response

from headwater.api.access import Store, Viewer
from headwater.api.airflow.dag_documents import params_document, time_delta
from headwater.api.airflow.views import AirflowRouter, Manner, View, nulls
from headwater.api.routing import Document
from headwater.model.definitions import TaskDefinition
from headwater.model.errors import InvalidError
from headwater.model.searches import Ordering, Search
from headwater.operations.lookup import known_dag, require_tasks
from headwater.rules.searching import search_among
from headwater.rules.shapes import Shape

router = AirflowRouter("DAGs")

_ORDERS = (
    *("task_id", "task_display_name", "owner", "start_date", "end_date", "trigger_rule"),
    *("retries", "queue", "pool", "pool_slots", "priority_weight", "operator_name"),
)


@router.both("GET /dags/{dag_id}/tasks")
def list_tasks(
    dag_id: str, view: View, _caller: Viewer, database: Store, order_by: str = "task_id"
) -> Response:
    name = order_by.removeprefix("-")
    if name not in _ORDERS:
        raise InvalidError(
            f"Tasks cannot be ordered by {name!r:.100}, only by {', '.join(_ORDERS)}."
        )
    with database.read() as tx:
        shape = Shape(known_dag(tx, dag_id).definition)
    documents = [_document(view, shape, task) for task in shape.definition.tasks]
    search = Search(order=(Ordering(name, order_by.startswith("-")),))
    found = search_among(documents, {name: lambda each: each[name]}, search)
    return view.page("tasks", found, lambda _, document: document)


@router.both("GET /dags/{dag_id}/tasks/{task_id}")
def get_task(dag_id: str, task_id: str, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        shape = Shape(known_dag(tx, dag_id).definition)
    require_tasks(shape.definition, [task_id])
    return view.one(_document(view, shape, shape.tasks[task_id]))


def _document(view: Manner, shape: Shape, task: TaskDefinition) -> Document:
    schedule, backoff = shape.definition.schedule, task.retries.backoff
    same = ("task_id", "owner", "trigger_rule", "depends_on_past", "wait_for_downstream")
    return {
        **{name: getattr(task, name) for name in (*same, "queue", "pool", "pool_slots")},
        "task_display_name": task.display_name or task.task_id,
        "operator_name": task.operator,
        "class_ref": {"class_name": task.operator},
        "start_date": task.start_date or schedule.start_date,
        "end_date": task.end_date or schedule.end_date,
        "retries": float(task.retries.count),
        "retry_delay": time_delta(task.retries.delay),
        "retry_exponential_backoff": backoff if view.is_v2 else bool(backoff),
        "execution_timeout": time_delta(task.execution_timeout),
        # The weight has had its rule applied already.
        "priority_weight": float(task.priority),
        "weight_rule": "absolute",
        "is_mapped": task.width is not None,
        "downstream_task_ids": sorted(shape.downstream.get(task.task_id, ())),
        "doc_md": task.doc,
        "params": params_document(shape.definition),
        "extra_links": [],
        **(nulls("ui_color", "ui_fgcolor", "template_fields") if view.is_v2 else {}),
    }
