"""From a DAG's operators to the task definitions that the scheduler reads."""

import functools
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, TypeVar

from headwater.model.assets import AssetPointer
from headwater.model.base import utc
from headwater.model.definitions import Retries, SensorLink, TaskDefinition, TaskLink, TriggerLink
from headwater.model.dialects import Dialect
from headwater.sdk import configured
from headwater.sdk.assets import BaseAsset
from headwater.sdk.dag import DAG
from headwater.sdk.findings import line_in
from headwater.sdk.habits.tasks import habits_of
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operator_fields import CALLBACKS
from headwater.sdk.ordering import in_order
from headwater.sdk.project_settings import airflow_flag
from headwater.sdk.weights import priorities, urgencies

T = TypeVar("T")

COUNTLESS = 10**9
"""Stands for any larger count, such as `sys.maxsize`, which a column could not hold."""

_BEHAVIOUR = frozenset({"execute", "pre_execute", "post_execute"})


def describe_tasks(dag: DAG, file: str, listens: bool) -> tuple[TaskDefinition, ...]:
    ordered = in_order(dag)
    priority = priorities(ordered)
    urgency = urgencies(ordered, priority)
    return tuple(_task(t, priority[t.task_id], urgency[t.task_id], file, listens) for t in ordered)


def text_of(value: object) -> str | None:
    return str(value) if value else None


def assets_among(lineage: Iterable[object]) -> list[Any]:
    """The assets, references and aliases in a task's inlets or outlets."""
    return [leaf for each in lineage if isinstance(each, BaseAsset) for leaf in each.leaves()]


def _pointers(lineage: Iterable[object]) -> tuple[AssetPointer, ...]:
    return tuple(dict.fromkeys(asset.pointer for asset in assets_among(lineage)))


def _task(
    task: BaseOperator, priority: int, urgency: int, file: str, listens: bool
) -> TaskDefinition:
    start, end = task.active_dates
    return TaskDefinition(
        task_id=task.task_id,
        operator=task.operator_name,
        upstream=tuple(sorted(task.upstream_task_ids)),
        group_id=task.task_group.group_id if task.task_group else None,
        trigger_rule=task.trigger_rule,
        width=None if task.expansion is None else task.expansion.width(),
        inlets=_pointers(task.inlets),
        outlets=_pointers(task.outlets),
        inert=_is_inert(task),
        retries=_retries(task),
        execution_timeout=task.execution_timeout,
        depends_on_past=bool(task.depends_on_past or task.wait_for_downstream),
        ignore_first_depends_on_past=_ignores_first_depends_on_past(task),
        wait_for_downstream=bool(task.wait_for_downstream),
        start_date=start and utc(start),
        end_date=end and utc(end),
        is_setup=task.is_setup,
        is_teardown=task.is_teardown,
        on_failure_fail_dagrun=bool(task.on_failure_fail_dagrun),
        pool=task.pool,
        pool_slots=task.pool_slots,
        priority=priority,
        urgency=urgency,
        queue=task.queue or "default",
        max_active_per_dag=task.max_active_tis_per_dag,
        max_active_per_run=task.max_active_tis_per_dagrun,
        reports_failure=_reports_failure(task),
        marks=_optional(task, "marks", TaskLink),
        linked_dag_id=_optional(task, "linked_dag_id", str),
        link=_link(task),
        habits=habits_of(task, file, listens),
        is_result=task.returns_dag_result,
        owner=text_of(task.owner) or "",
        display_name=text_of(task._task_display_name),
        doc=text_of(task.doc_md or task.doc or task.doc_rst or task.doc_yaml or task.doc_json),
        line=line_in(file, task._trail),
    )


def _optional(task: BaseOperator, name: str, kind: type[T]) -> T | None:
    """An attribute of some operators, whose name others may use for something else."""
    value = getattr(task, name, None)
    return value if isinstance(value, kind) else None


def _link(task: BaseOperator) -> SensorLink | TriggerLink | None:
    """A mapped task's arguments are not known until it runs."""
    link = None if task.expansion else getattr(task, "dag_link", None)
    return link if isinstance(link, SensorLink | TriggerLink) else None


def _retries(task: BaseOperator) -> Retries:
    delay = task.retry_delay or timedelta()
    count = max(min(task.retries, COUNTLESS), 0)
    factor = task.retry_exponential_backoff
    if not factor:
        # As in Airflow, the longest delay only limits back-off.
        return Retries(count, delay)
    longest = timedelta(seconds=configured.number("core", "max_task_retry_delay", 86_400))
    backoff = 2.0 if factor is True or task.dag.dialect is Dialect.V2 else float(factor)
    return Retries(count, delay, backoff, min(task.max_retry_delay or longest, longest))


def _ignores_first_depends_on_past(task: BaseOperator) -> bool:
    if task.ignore_first_depends_on_past is not None:
        return bool(task.ignore_first_depends_on_past)
    default = task.dag.dialect is Dialect.V2 or not task.depends_on_past
    return airflow_flag("scheduler", "ignore_first_depends_on_past_by_default", default)


def _reports_failure(task: BaseOperator) -> bool:
    mails = task.email and (task.email_on_failure or task.email_on_retry)
    return bool(mails or task.on_failure_callback or task.on_retry_callback)


def _is_inert(task: BaseOperator) -> bool:
    holder = task.operator_class if task.is_mapped else task
    return (
        getattr(holder, "inert", False) is True
        and not _adds_behaviour(task.operator_class)
        and not (task._pre_execute_hook or task._post_execute_hook)
        and not any(getattr(task, name) for name in CALLBACKS)
        and not vars(task).keys() & _BEHAVIOUR
    )


@functools.cache
def _adds_behaviour(operator_class: type) -> bool:
    """It overrides what runs, below the class that says that nothing does."""
    for base in operator_class.__mro__:
        if "inert" in vars(base) or base is BaseOperator:
            break
        if vars(base).keys() & _BEHAVIOUR:
            return True
    return False
