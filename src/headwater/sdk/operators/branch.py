"""Choosing which downstream tasks run."""

from collections.abc import Iterable, Iterator
from typing import Any

from headwater.rules.suggestions import nearest
from headwater.sdk.context import Context, get_current_context
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.operator import BaseOperator

XCOM_SKIPMIXIN_KEY = "skipmixin_key"
XCOM_SKIPMIXIN_SKIPPED = "skipped"
XCOM_SKIPMIXIN_FOLLOWED = "followed"

Branches = str | Iterable[str] | None


class SkipMixin(LoggingMixin):
    """Lets an operator skip others. The skips are committed with its own result."""

    def skip(self, *positional: Any, tasks: Iterable[Any] | None = None, **identity: Any) -> None:
        """Takes `(ti, tasks)` as in Airflow 3, or `(dag_run, execution_date, tasks)` as in 2.

        All but `tasks` only say which instance is asking, and that is always the running one.
        """
        if tasks is None:
            tasks = positional[1] if len(positional) == 2 else positional[2]
        task_ids = sorted({task.task_id for task in tasks if hasattr(task, "task_id")})
        if not task_ids:
            return
        ti = identity.get("ti") or get_current_context()["ti"]
        self.log.info("Skipping %s", ", ".join(task_ids))
        ti.xcom_push(key=XCOM_SKIPMIXIN_KEY, value={XCOM_SKIPMIXIN_SKIPPED: task_ids})
        ti.skip(task_ids)

    def skip_all_except(self, ti: Any, branch_task_ids: Branches) -> None:
        """Skip the direct downstream tasks that are neither chosen nor after a chosen one."""
        dag = ti.task.dag
        chosen = _as_ids(branch_task_ids, ti.task_id)
        reached = set(chosen)
        for task_id in chosen:
            if task_id not in dag.task_dict:
                raise AirflowException(_unknown_branch(task_id, ti.task_id, dag))
            reached.update(dag.get_task(task_id).get_flat_relative_ids(upstream=False))
        direct = set(ti.task.downstream_task_ids)
        if not direct:
            return
        followed, skipped = sorted(direct & reached), sorted(direct - reached)
        self.log.info("Following %s; skipping %s", followed, skipped)
        ti.xcom_push(key=XCOM_SKIPMIXIN_KEY, value={XCOM_SKIPMIXIN_FOLLOWED: followed})
        ti.skip(skipped)


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Context, branches_to_execute: Branches) -> Branches:
        """Follow these tasks. A task group's id stands for the group's first tasks."""
        if isinstance(branches_to_execute, Iterator):
            branches_to_execute = list(branches_to_execute)
        ti = context["ti"]
        groups = ti.task.dag.task_group_dict
        task_ids: list[str] = []
        for name in _as_ids(branches_to_execute, ti.task_id):
            task_ids += [root.task_id for root in groups[name].roots] if name in groups else [name]
        self.skip_all_except(ti, task_ids)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    """Override `choose_branch` to return the ids to follow, or None to follow nothing."""

    def choose_branch(self, context: Context) -> Branches:
        raise NotImplementedError(f"{type(self).__name__} must define `choose_branch`.")

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, self.choose_branch(context))


def _as_ids(branches: Any, chooser_id: str) -> list[str]:
    if branches is None:
        return []
    several = isinstance(branches, Iterable) and not isinstance(branches, str)
    ids = list(branches) if several else [branches]
    for task_id in ids:
        if not isinstance(task_id, str):
            raise AirflowException(
                f"Task {chooser_id!r} chose {task_id!r}, a {type(task_id).__name__}, as a branch. "
                "Return a task id, a list of task ids, or None."
            )
    return ids


def _unknown_branch(task_id: str, chooser_id: str, dag: Any) -> str:
    in_groups = [known for known in dag.task_dict if known.endswith(f".{task_id}")]
    guess = in_groups[0] if in_groups else nearest(task_id, list(dag.task_dict))
    hint = f"Did you mean {guess!r}?" if guess else "Return the id of one of its downstream tasks."
    return f"Task {chooser_id!r} chose {task_id!r}, which is not in DAG {dag.dag_id!r}. {hint}"
