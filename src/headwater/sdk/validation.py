"""The mistakes that only show once a DAG is complete."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from headwater.model.states import TriggerRule
from headwater.sdk.exceptions import AirflowDagInconsistent
from headwater.sdk.results import expansions_of

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.operator import BaseOperator

_FAIL_FAST_RULES = (TriggerRule.ALL_SUCCESS, TriggerRule.ALL_DONE_SETUP_SUCCESS)


def validate(dag: "DAG") -> None:
    dag.timetable.validate()
    for task in dag.tasks:
        for mistake in (*_mistaken_roles(task), *_mistaken_mapping(task)):
            error = AirflowDagInconsistent(f"Task {task.task_id!r} of DAG {dag.dag_id!r} {mistake}")
            error.task_id = task.task_id
            raise error


def _mistaken_roles(task: "BaseOperator") -> Iterator[str]:
    rule = task.trigger_rule
    if task.is_setup and task.is_teardown:
        yield "is both a setup and a teardown. Make it two tasks."
    if task.on_failure_fail_dagrun and not task.is_teardown:
        yield "has on_failure_fail_dagrun, which is only for teardowns. Remove it."
    if task.dag.fail_fast and rule not in _FAIL_FAST_RULES:
        yield f"has trigger_rule {rule.value!r}, which fail_fast rules out. Remove one of the two."
    limited = rule is not TriggerRule.ALL_SUCCESS and not task.is_teardown
    if limited and any(each.is_setup for each in task.upstream_list):
        yield "comes straight after a setup task, so its trigger_rule must be 'all_success'."


def _mistaken_mapping(task: "BaseOperator") -> Iterator[str]:
    if task.returns_dag_result and task.enclosing_loop is not None:
        yield "is in a loop, so it cannot be the DAG's result. Use a task after the loop."
    for expansion in expansions_of(task):
        for producer, _ in expansion.iter_references():
            if task.trigger_rule is TriggerRule.ALWAYS:
                yield (
                    f"is mapped over the output of {producer.task_id!r}, so it must wait for that "
                    "task. Use a trigger_rule other than 'always'."
                )
            if set(producer.iter_mapped_task_groups()) & set(task.iter_mapped_task_groups()):
                yield (
                    f"is mapped over {producer.task_id!r}, which is in the same mapped group. "
                    "Flatten the items in a task before the group, and expand once."
                )
            if producer.enclosing_loop not in (None, task.enclosing_loop):
                yield (
                    f"is mapped over {producer.task_id!r}, which is in a loop. Collect the loop's "
                    "results in a task after it, and map over that."
                )
