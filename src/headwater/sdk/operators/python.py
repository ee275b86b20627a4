"""Operators that call a Python function in the task's own process."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

from headwater.sdk import calling
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.operator import BaseAsyncOperator
from headwater.sdk.operators.branch import BaseBranchOperator, Branches, SkipMixin

_LOGGED_RESULT_CHARS = 10_000


class PythonOperator(BaseAsyncOperator):
    """Calls a function, plain or `async`, giving it the context entries that it names.

    `provide_context` is Airflow 1's switch for that; as in Airflow 2, it is always on.
    """

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    template_fields_renderers: ClassVar[dict[str, str]] = {
        "templates_dict": "json",
        "op_args": "py",
        "op_kwargs": "py",
    }
    shallow_copy_attrs: Sequence[str] = ("python_callable", "op_kwargs")
    _outlet_events: Any = None

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        provide_context: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_callable(python_callable, self.task_id)
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        self.show_return_value_in_logs = show_return_value_in_logs
        if templates_exts:
            self.template_ext = templates_exts

    @property
    def is_async(self) -> bool:
        return calling.is_async_callable(self.python_callable)

    def execute(self, context: Context) -> Any:
        if self.is_async:
            return BaseAsyncOperator.execute(self, context)
        self._bind(context)
        return self._logged(self.execute_callable())

    async def aexecute(self, context: Context) -> Any:
        self._bind(context)
        return self._logged(await self.aexecute_callable())

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        return calling.determine_kwargs(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        return calling.call_for_result(
            self.python_callable, self.op_args, self.op_kwargs, self._outlet_events
        )

    async def aexecute_callable(self) -> Any:
        return await calling.await_result(
            self.python_callable, self.op_args, self.op_kwargs, self._outlet_events
        )

    def _bind(self, context: Context) -> None:
        """Put the call's keywords where subclasses that override `execute_callable` read them."""
        self._outlet_events = context.get("outlet_events")
        context["templates_dict"] = self.templates_dict
        self.op_kwargs = self.determine_kwargs(calling.offered(context, self.op_kwargs))

    def _logged(self, result: Any) -> Any:
        if self.show_return_value_in_logs and result is not None:
            text = str(result)
            # Cutting the text short could cut a secret in two, and the half would go unmasked.
            if len(text) > _LOGGED_RESULT_CHARS:
                text = f"a {type(result).__name__} of {len(text):,} characters"
            self.log.info("Returned: %s", text)
        return result


class BranchPythonOperator(BaseBranchOperator, PythonOperator):
    """Follows the tasks whose ids the function returns."""

    def choose_branch(self, context: Context) -> Branches:
        branches: Branches = PythonOperator.execute(self, context)
        return branches


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """Skips what comes after it, teardowns aside, unless the function returns something true."""

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        if not condition:
            task = context["task"]
            if self.ignore_downstream_trigger_rules:
                after = task.get_flat_relatives(upstream=False)
            else:
                after = task.get_direct_relatives(upstream=False)
            self.skip(ti=context["ti"], tasks=[each for each in after if not each.is_teardown])
        return condition


def require_callable(python_callable: object, task_id: str) -> None:
    if not callable(python_callable):
        raise AirflowException(
            f"The python_callable of task {task_id!r} is a {type(python_callable).__name__}, not a "
            "function. Pass the function itself, without calling it."
        )
