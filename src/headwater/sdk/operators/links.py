"""What the operators that tie one DAG to another have in common."""

from typing import Any
from urllib.parse import quote

from headwater.sdk import channel
from headwater.sdk.context import Context
from headwater.sdk.operator import BaseOperator


def untemplated(dag_id: object) -> str | None:
    """The id, if it is known before the task runs."""
    is_fixed = isinstance(dag_id, str) and "{{" not in dag_id and "{%" not in dag_id
    return str(dag_id) if is_fixed else None


def is_the_task(operator: BaseOperator, context: Context) -> bool:
    """False when another task made this operator and calls its `execute`, and so cannot defer."""
    task: Any = context.get("task")
    return isinstance(task, type(operator)) and task.task_id == operator.task_id


def dag_url(dag_id: str) -> str:
    connection = channel.connected()
    base_url = connection.settings.base_url if connection else ""
    return f"{base_url.rstrip('/')}/dags/{quote(dag_id, safe='')}"
