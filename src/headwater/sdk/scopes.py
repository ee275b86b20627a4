"""The DAG and the task group whose `with` blocks are open."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from headwater.model.dialects import Dialect

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.groups import TaskGroup


class DagContext:
    open: ClassVar[list["DAG"]] = []
    expected_dialect: ClassVar[Callable[[], Dialect]] = staticmethod(lambda: Dialect.V3_4)
    """The runner's guess, from the imports so far, for the file that is being imported."""

    @classmethod
    def get_current(cls) -> "DAG | None":
        return cls.open[-1] if cls.open else None

    get_current_dag = get_current


class TaskGroupContext:
    open: ClassVar[list["TaskGroup"]] = []

    @classmethod
    def get_current(cls, dag: "DAG | None" = None) -> "TaskGroup | None":
        """The innermost open group of `dag`, by default the current DAG, or else its root."""
        if cls.open and (dag is None or cls.open[-1].dag is dag):
            return cls.open[-1]
        dag = dag or DagContext.get_current()
        return dag.task_group if dag else None

    get_current_task_group = get_current
