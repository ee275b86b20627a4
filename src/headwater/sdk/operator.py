"""The base class of every task."""

import copy
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from headwater.model.states import TriggerRule
from headwater.sdk import configured, scaffolds
from headwater.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred
from headwater.sdk.findings import Place
from headwater.sdk.ids import checked_id
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.nodes import TaskNode
from headwater.sdk.operator_defaults import BaseOperatorMeta, reject_unknown
from headwater.sdk.operator_fields import CONVERSIONS, SUBCLASSES_MAY_REUSE, as_list, converted
from headwater.sdk.params import ParamsDict
from headwater.sdk.resolving import NOTSET, references_in
from headwater.sdk.results import RETURN_KEY
from headwater.sdk.templating import Templater
from headwater.sdk.xcom_arg import PlainXComArg

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.expansion import Expansion
    from headwater.sdk.groups import TaskGroup
    from headwater.sdk.mapping import OperatorPartial

Callback = Callable[..., Any]


class BaseOperator(TaskNode, Templater, LoggingMixin, metaclass=BaseOperatorMeta):
    """One task. Subclasses define `execute`, and name their templated attributes."""

    template_fields: Collection[str] = ()
    template_ext: Sequence[str] = ()
    template_fields_renderers: ClassVar[dict[str, str]] = {}
    shallow_copy_attrs: Sequence[str] = ()
    operator_extra_links: Collection[Any] = ()
    ui_color = "#fff"
    ui_fgcolor = "#000"
    start_from_trigger = False
    start_trigger_args: Any = None
    returns_dag_result = False
    is_mapped = False
    expansion: "Expansion | None" = None

    _trail: tuple[Place, ...]
    _unmapped: bool
    """It is one instance of a mapped task, made for one attempt, and does not join the DAG."""
    _wires_outputs = False
    """A task's output that is put in a template field makes an edge."""

    def __init__(
        self,
        *,
        task_id: str,
        dag: "DAG | None" = None,
        task_group: "TaskGroup | None" = None,
        default_args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        owner: str = NOTSET,
        email: str | Iterable[str] | None = None,
        email_on_retry: bool = NOTSET,
        email_on_failure: bool = NOTSET,
        retries: int | None = NOTSET,
        retry_delay: timedelta | float = NOTSET,
        retry_exponential_backoff: float = 0,
        max_retry_delay: timedelta | float | None = None,
        retry_policy: Any = None,
        execution_timeout: timedelta | None = NOTSET,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        trigger_rule: str = TriggerRule.ALL_SUCCESS,
        depends_on_past: bool = False,
        ignore_first_depends_on_past: bool | None = None,
        wait_for_past_depends_before_skipping: bool = False,
        wait_for_downstream: bool = False,
        priority_weight: int = 1,
        weight_rule: Any = NOTSET,
        pool: str | None = None,
        pool_slots: int = 1,
        queue: str = NOTSET,
        max_active_tis_per_dag: int | None = None,
        max_active_tis_per_dagrun: int | None = None,
        task_concurrency: int | None = None,
        on_execute_callback: Callback | Sequence[Callback] | None = None,
        on_success_callback: Callback | Sequence[Callback] | None = None,
        on_failure_callback: Callback | Sequence[Callback] | None = None,
        on_retry_callback: Callback | Sequence[Callback] | None = None,
        on_skipped_callback: Callback | Sequence[Callback] | None = None,
        pre_execute: Callback | None = None,
        post_execute: Callback | None = None,
        inlets: Any = None,
        outlets: Any = None,
        do_xcom_push: bool = True,
        multiple_outputs: bool = False,
        map_index_template: str | None = None,
        render_template_as_native_obj: bool | None = None,
        task_display_name: str | None = None,
        logger_name: str | None = None,
        doc: str | None = None,
        doc_md: str | None = None,
        doc_json: str | None = None,
        doc_yaml: str | None = None,
        doc_rst: str | None = None,
        sla: timedelta | None = None,
        resources: Any = None,
        run_as_user: str | None = None,
        executor: str | None = None,
        executor_config: Mapping[str, Any] | None = None,
        allow_nested_operators: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        label = checked_id("task", task_id)
        prefixed = task_group.child_id(label) if task_group and not self._unmapped else label
        self.task_id = checked_id("task", prefixed)
        reject_unknown(type(self), self.task_id, kwargs)
        self.upstream_task_ids = set()
        self.downstream_task_ids = set()
        self.default_args = default_args
        self.params: Any = ParamsDict(params)
        self.owner: str = configured.task_default("owner", owner)
        self.email = email
        self.email_on_retry: bool = configured.task_default("email_on_retry", email_on_retry)
        self.email_on_failure: bool = configured.task_default("email_on_failure", email_on_failure)
        self.retries: int = configured.task_default("retries", retries)
        self.retry_delay: timedelta = configured.task_default("retry_delay", retry_delay)
        self.retry_exponential_backoff = retry_exponential_backoff
        self.max_retry_delay: Any = max_retry_delay
        self.retry_policy = retry_policy
        self.execution_timeout: timedelta | None = configured.task_default(
            "timeout", execution_timeout
        )
        self.start_date = converted(self.task_id, "start_date", start_date)
        self.end_date = converted(self.task_id, "end_date", end_date)
        self.trigger_rule = converted(self.task_id, "trigger_rule", trigger_rule)
        self.depends_on_past = depends_on_past or wait_for_downstream
        self.ignore_first_depends_on_past = ignore_first_depends_on_past
        self.wait_for_past_depends_before_skipping = wait_for_past_depends_before_skipping
        self.wait_for_downstream = wait_for_downstream
        self.priority_weight = priority_weight
        self.weight_rule = configured.task_default("weight_rule", weight_rule)
        self.pool: str = converted(self.task_id, "pool", pool)
        self.pool_slots = pool_slots
        self.queue: str = configured.task_default("queue", queue)
        self.max_active_tis_per_dag = task_concurrency or max_active_tis_per_dag
        self.max_active_tis_per_dagrun = max_active_tis_per_dagrun
        self.on_execute_callback = as_list(on_execute_callback)
        self.on_success_callback = as_list(on_success_callback)
        self.on_failure_callback = as_list(on_failure_callback)
        self.on_retry_callback = as_list(on_retry_callback)
        self.on_skipped_callback = as_list(on_skipped_callback)
        self._pre_execute_hook = pre_execute
        self._post_execute_hook = post_execute
        self.inlets = as_list(inlets)
        self.outlets = as_list(outlets)
        self.do_xcom_push = do_xcom_push
        self.multiple_outputs = multiple_outputs
        self.map_index_template = map_index_template
        self.render_template_as_native_obj = render_template_as_native_obj
        self._task_display_name = task_display_name
        self._logger_name = logger_name
        self.doc = doc
        self.doc_md = doc_md
        self.doc_json = doc_json
        self.doc_yaml = doc_yaml
        self.doc_rst = doc_rst
        self.sla = sla
        self.resources = resources
        self.run_as_user = run_as_user
        self.executor = executor
        self.executor_config = executor_config or {}
        self.allow_nested_operators = allow_nested_operators
        self._take_place(dag, task_group)

    def _take_place(self, dag: "DAG | None", group: "TaskGroup | None") -> None:
        if isinstance(self.template_fields, str):
            self.template_fields = [self.template_fields]
        self.task_group = group
        if self._unmapped:
            self._dag = dag
        else:
            self.dag = dag
            scaffolds.note_new_task(self)

    def _finish_building(self) -> None:
        """Called once the outermost `__init__` has set every field."""
        if "upstream_task_ids" not in vars(self):
            raise TypeError(f"{self.task_type}.__init__ must call super().__init__(**kwargs).")
        if not self._unmapped:
            self._wires_outputs = True
            for name in self.template_fields:
                self._follow_outputs_in(getattr(self, name, None))

    def _follow_outputs_in(self, value: object) -> None:
        for producer, _ in references_in(value):
            self.set_upstream(producer)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in CONVERSIONS and name not in SUBCLASSES_MAY_REUSE:
            value = converted(vars(self).get("task_id"), name, value)
        super().__setattr__(name, value)
        if self._wires_outputs and name in self.template_fields:
            self._follow_outputs_in(value)

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {vars(self).get('task_id')}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares its DAG and group, unless they are being copied too."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        for name, value in vars(self).items():
            shared = name in ("_dag", "task_group", "_log", *self.shallow_copy_attrs)
            vars(twin)[name] = memo.get(id(value), value) if shared else copy.deepcopy(value, memo)
        return twin

    @classmethod
    def partial(cls, **kwargs: Any) -> "OperatorPartial":
        """The arguments that all instances of a mapped task share. Follow it with `expand`."""
        from headwater.sdk.mapping import OperatorPartial  # It subclasses this class.

        return OperatorPartial(cls, kwargs)

    @property
    def output(self) -> PlainXComArg:
        return PlainXComArg(self)

    @property
    def operator_class(self) -> type["BaseOperator"]:
        return type(self)

    @property
    def task_type(self) -> str:
        return self.operator_class.__name__

    @property
    def operator_name(self) -> str:
        return getattr(self.operator_class, "custom_operator_name", self.task_type)

    @property
    def task_display_name(self) -> str:
        return self._task_display_name or self.task_id

    @task_display_name.setter
    def task_display_name(self, name: str) -> None:
        self._task_display_name = name

    @property
    def extra_links(self) -> list[str]:
        return sorted(link.name for link in self.operator_extra_links)

    def add_inlets(self, inlets: Iterable[Any]) -> None:
        self.inlets.extend(inlets)

    def add_outlets(self, outlets: Iterable[Any]) -> None:
        self.outlets.extend(outlets)

    def get_inlet_defs(self) -> list[Any]:
        return self.inlets

    def get_outlet_defs(self) -> list[Any]:
        return self.outlets

    def for_attempt(self, context: Any) -> "BaseOperator":
        """The operator to run: not mapped, with outputs resolved and templates rendered."""
        task = self._concrete(context)
        if task.start_from_trigger and task.start_trigger_args is not None:
            vars(task)["execute"] = task._defer_to_start_trigger
        return task

    def _concrete(self, context: Any) -> "BaseOperator":
        task = context["task"] = self.prepare_for_execution()
        task.render_template_fields(context)
        return task

    def prepare_for_execution(self) -> Self:
        task = copy.copy(self)
        task._wires_outputs = False
        return task

    def pre_execute(self, context: Any) -> None:
        """Called just before `execute`."""

    def execute(self, context: Any) -> Any:
        raise NotImplementedError(f"{self.task_type} must define execute(self, context).")

    def post_execute(self, context: Any, result: Any = None) -> None:
        """Called with what `execute` returned."""

    def on_kill(self) -> None:
        """Called when the task is stopped or times out, to end what it started."""

    def defer(
        self,
        *,
        trigger: Any,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> NoReturn:
        """Give up the process until `trigger` fires, then carry on in `method_name`."""
        raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)

    def _defer_to_start_trigger(self, context: Any) -> NoReturn:
        start = self.start_trigger_args
        self.defer(
            trigger=pkgutil.resolve_name(start.trigger_cls)(**(start.trigger_kwargs or {})),
            method_name=start.next_method,
            kwargs=start.next_kwargs,
            timeout=start.timeout,
        )

    def resume_execution(
        self, next_method: str, next_kwargs: dict[str, Any] | None, context: Any
    ) -> Any:
        """Carry on after a deferral. The method `__fail__` means that the trigger gave no event."""
        kwargs = next_kwargs or {}
        if next_method != "__fail__":
            return getattr(self, next_method)(context, **kwargs)
        error = kwargs.get("error", "The trigger failed")
        raise (TaskDeferralTimeout if error == "Trigger timeout" else TaskDeferralError)(error)

    @staticmethod
    def xcom_push(context: Any, key: str, value: Any) -> None:
        context["ti"].xcom_push(key=key, value=value)

    @staticmethod
    def xcom_pull(
        context: Any,
        task_ids: Any = None,
        dag_id: str | None = None,
        key: str = RETURN_KEY,
        include_prior_dates: bool | None = None,
    ) -> Any:
        return context["ti"].xcom_pull(
            task_ids=task_ids, dag_id=dag_id, key=key, include_prior_dates=bool(include_prior_dates)
        )


AbstractOperator = BaseOperator


class BaseAsyncOperator(BaseOperator):
    """A task whose work is the coroutine `aexecute`."""

    async def aexecute(self, context: Any) -> Any:
        raise NotImplementedError(f"{self.task_type} must define aexecute(self, context).")

    def execute(self, context: Any) -> Any:
        import asyncio  # Slow to import, and few tasks need it.

        return asyncio.run(self.aexecute(context))
