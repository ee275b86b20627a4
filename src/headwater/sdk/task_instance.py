"""A task instance as task code sees it: `ti`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from headwater.model import runs
from headwater.model.dialects import Dialect
from headwater.model.queries import GetDag, GetXComs, XCom
from headwater.model.states import TaskState
from headwater.sdk import channel
from headwater.sdk.awaitables import off_loop
from headwater.sdk.context import Context, get_current_context
from headwater.sdk.dag_run import DagRun, find_runs
from headwater.sdk.exceptions import AirflowException, DagRunNotFound
from headwater.sdk.gaps import OrmColumns
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.xcoms import ALL_INDEXES, XCOM_RETURN_KEY, XComs

_FROM_TASK = frozenset({"pool", "pool_slots", "queue", "priority_weight", "executor_config"})


class TaskInstanceKey(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    try_number: int = 1
    map_index: int = -1


class TaskInstance(LoggingMixin, metaclass=OrmColumns):
    def __init__(self, dag_run: DagRun, instance: runs.TaskInstance, task: Any = None) -> None:
        self.dag_run = dag_run
        self.task = task
        self.id = instance.id
        self.dag_id = dag_run.dag_id
        self.run_id = dag_run.run_id
        self.logical_date = self.execution_date = dag_run.logical_date
        self.task_id = instance.task_id
        self.map_index = instance.map_index
        self.iteration = instance.iteration
        self.try_number = instance.try_number
        self.max_tries = instance.max_tries
        self.queued_dttm = instance.queued_at
        self.start_date = instance.start_date
        self.rendered_map_index: str | None = None
        self.test_mode = False
        self.xcoms = XComs(dag_run.record, instance)
        self.sleeps = 0
        """How often this try was rescheduled or deferred."""
        self.skips: list[str] = []
        self.loops_again = False
        self.take_state(instance)

    def take_state(self, instance: runs.TaskInstance) -> None:
        self.state = None if instance.state is TaskState.NONE else instance.state
        self.end_date = instance.end_date

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_TASK and self.task is not None:
            return getattr(self.task, name)
        raise AttributeError(f"A task instance has no attribute '{name}' in Headwater.")

    @property
    def first_started(self) -> datetime:
        """When this try began, before any reschedule or deferral."""
        return self.start_date or datetime.now(UTC)

    @property
    def duration(self) -> float | None:
        if self.start_date and self.end_date:
            return (self.end_date - self.start_date).total_seconds()
        return None

    @property
    def key(self) -> TaskInstanceKey:
        return TaskInstanceKey(
            self.dag_id, self.task_id, self.run_id, self.try_number, self.map_index
        )

    @property
    def operator(self) -> str | None:
        return None if self.task is None else str(self.task.task_type)

    operator_name = operator

    @property
    def task_display_name(self) -> str:
        return getattr(self.task, "task_display_name", None) or self.task_id

    @property
    def hostname(self) -> str:
        import socket

        return socket.gethostname()

    @property
    def log_url(self) -> str:
        connected = channel.connected()
        base = connected.settings.base_url.rstrip("/") if connected else ""
        dag_id, task_id, run_id = (quote(part, safe="") for part in self.key[:3])
        mapped = f"/mapped/{self.map_index}" if self.map_index >= 0 else ""
        query = urlencode({"try_number": self.try_number})
        return f"{base}/dags/{dag_id}/runs/{run_id}/tasks/{task_id}{mapped}?{query}"

    mark_success_url = log_url

    def skip(self, task_ids: Iterable[str]) -> None:
        """Skip these downstream tasks, if this attempt succeeds."""
        self.skips.extend(name for name in task_ids if name not in self.skips)

    def loop_again(self) -> None:
        self.loops_again = True

    @property
    def _is_airflow_2(self) -> bool:
        return getattr(self.dag_run.dag, "dialect", None) is Dialect.V2

    def xcom_push(self, key: str, value: Any) -> None:
        self.xcoms.push(key, value, inner_tuples=not self._is_airflow_2)

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str | None = XCOM_RETURN_KEY,
        include_prior_dates: bool = False,
        *,
        map_indexes: Any = ALL_INDEXES,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        prior_to = self.dag_run.record.order_date if include_prior_dates else None
        query = GetXComs(dag_id or self.dag_id, run_id or self.run_id, key=key, prior_to=prior_to)
        if self._is_airflow_2:
            return self.xcoms.pull_as_airflow_2(query, task_ids, map_indexes, default)
        return self.xcoms.pull(query, task_ids, map_indexes, default, self._loop_mates())

    async def axcom_push(self, key: str, value: Any) -> None:
        self.xcom_push(key, value)

    async def axcom_pull(self, *args: Any, **kwargs: Any) -> Any:
        return await off_loop(self.xcom_pull, *args, **kwargs)

    def fetch_xcoms(self, task_id: str, key: str) -> list[XCom]:
        """From all of that task's instances in this run, by iteration and map index."""
        return self.xcoms.fetch(GetXComs(self.dag_id, self.run_id, (task_id,), key))

    def _loop_mates(self) -> set[str]:
        """The tasks of the loop that this instance is in."""
        loop = self.task.enclosing_loop if self.task else None
        return set() if loop is None else {task.task_id for task in loop.iter_tasks()}

    def get_dagrun(self) -> DagRun:
        return self.dag_run

    def get_template_context(self) -> Context:
        context = get_current_context()
        if context.get("ti") is not self:
            raise AirflowException(f"Only the running task instance has a context, not {self!r}.")
        return context

    def render_templates(self, context: Context | None = None, jinja_env: Any = None) -> Any:
        """Render the task's fields once more, for operators that fill them as they run."""
        self.task.render_template_fields(context or self.get_template_context(), jinja_env)
        return self.task

    def current_state(self) -> TaskState | None:
        stored = [each for each in self.dag_run.instances(self.task_id) if each.id == self.id]
        return stored[0].state if stored else None

    def is_eligible_to_retry(self) -> bool:
        return self.try_number <= self.max_tries

    def set_state(self, state: Any) -> None:
        raise AirflowException(
            f"ti.set_state cannot set '{self.task_id}' to {state}: task code has no hand in "
            "the store. Raise AirflowSkipException or AirflowFailException in the task itself, "
            "or mark it from the command line."
        )

    def get_first_reschedule_date(self, context: Context) -> datetime | None:
        return self.first_started if self.sleeps else None

    def get_previous_dagrun(self, state: Any = None) -> DagRun | None:
        return self.dag_run.get_previous_dagrun(state)

    def get_previous_ti(
        self, state: Any = None, logical_date: datetime | None = None, map_index: int = -1
    ) -> "TaskInstance | None":
        run = self.dag_run.latest_before(logical_date or self.dag_run.record.order_date)
        while run is not None:
            found = run.get_task_instance(self.task_id, map_index=map_index)
            if found is not None and state in (None, found.state):
                return found
            run = run.get_previous_dagrun()
        return None

    @property
    def previous_ti(self) -> "TaskInstance | None":
        return self.get_previous_ti()

    def get_previous_start_date(self, state: Any = None) -> datetime | None:
        previous = self.get_previous_ti(state)
        return previous.start_date if previous else None

    def get_previous_execution_date(self, state: Any = None) -> datetime | None:
        previous = self.get_previous_ti(state)
        return previous.logical_date if previous else None

    @staticmethod
    def get_dr_count(
        dag_id: str, logical_dates: Any = None, run_ids: Any = None, states: Any = None
    ) -> int:
        return len(find_runs(dag_id, run_ids, logical_dates, states))

    @staticmethod
    def get_dagrun_state(dag_id: str, run_id: str) -> str:
        found = find_runs(dag_id, run_id)
        if not found:
            raise DagRunNotFound(f"DAG '{dag_id}' has no run '{run_id}'.")
        return found[0].state

    @staticmethod
    def get_ti_count(
        dag_id: str,
        map_index: int | None = None,
        task_ids: list[str] | None = None,
        task_group_id: str | None = None,
        logical_dates: Any = None,
        run_ids: Any = None,
        states: list[str] | None = None,
    ) -> int:
        found = _find(dag_id, map_index, task_ids, task_group_id, logical_dates, run_ids)
        return sum(not states or (each.state or "null") in states for each in found)

    @staticmethod
    def get_task_states(
        dag_id: str,
        map_index: int | None = None,
        task_ids: list[str] | None = None,
        task_group_id: str | None = None,
        logical_dates: Any = None,
        run_ids: Any = None,
    ) -> dict[str, dict[str, Any]]:
        """By run id, then by task id, with `_<map index>` added for a mapped instance."""
        states: dict[str, dict[str, Any]] = {}
        for each in _find(dag_id, map_index, task_ids, task_group_id, logical_dates, run_ids):
            name = each.task_id if each.map_index < 0 else f"{each.task_id}_{each.map_index}"
            states.setdefault(each.run_id, {})[name] = each.state
        return states

    def __repr__(self) -> str:
        mapped = f" map_index={self.map_index}" if self.map_index >= 0 else ""
        return f"<TaskInstance: {self.dag_id}.{self.task_id} {self.run_id}{mapped} [{self.state}]>"


def _find(
    dag_id: str,
    map_index: int | None,
    task_ids: list[str] | None,
    group_id: str | None,
    logical_dates: Any,
    run_ids: Any,
) -> list[TaskInstance]:
    wanted = (
        [*(task_ids or ()), *_tasks_in_group(dag_id, group_id)] if group_id else task_ids or None
    )
    return [
        each
        for run in find_runs(dag_id, run_ids, logical_dates)
        for each in run.instances(wanted)
        if map_index in (None, each.map_index)
    ]


def _tasks_in_group(dag_id: str, group_id: str) -> Iterable[str]:
    from headwater.rules.shapes import Shape

    known = channel.ask(GetDag(dag_id))
    return Shape(known.definition).tasks_in_group(group_id) if known else ()
