"""The sensor that asks a Python function."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from headwater.sdk import calling
from headwater.sdk.context import Context
from headwater.sdk.operators.python import require_callable
from headwater.sdk.sensors.base import BaseSensorOperator, PokeReturnValue


class PythonSensor(BaseSensorOperator):
    """Waits until the function returns something true."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_callable(python_callable, self.task_id)
        self.python_callable = python_callable
        self.op_args = op_args or []
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict

    def poke(self, context: Context) -> PokeReturnValue:
        context["templates_dict"] = self.templates_dict
        function, args = self.python_callable, self.op_args
        kwargs = calling.determine_kwargs(function, args, calling.offered(context, self.op_kwargs))
        answer = calling.call_to_end(function, args, kwargs, context.get("outlet_events"))
        return answer if isinstance(answer, PokeReturnValue) else PokeReturnValue(bool(answer))
