"""The standard forms of `@task`, such as `@task.bash` and `@task.branch`."""

from collections.abc import Callable, Sequence
from typing import Any

from headwater.sdk import calling
from headwater.sdk.context import Context
from headwater.sdk.decorators.base import DecoratedOperator, task_decorator_factory
from headwater.sdk.decorators.task import PythonDecoratedOperator, python_task
from headwater.sdk.operators import isolated
from headwater.sdk.operators.bash import BashOperator
from headwater.sdk.operators.python import (
    BranchPythonOperator,
    ShortCircuitOperator,
)
from headwater.sdk.sensors.python import PythonSensor

__all__ = ["DECORATORS", "PythonDecoratedOperator", "python_task"]


class BranchDecoratedOperator(PythonDecoratedOperator, BranchPythonOperator):
    custom_operator_name = "@task.branch"


class ShortCircuitDecoratedOperator(PythonDecoratedOperator, ShortCircuitOperator):
    custom_operator_name = "@task.short_circuit"


class VirtualenvDecoratedOperator(PythonDecoratedOperator, isolated.PythonVirtualenvOperator):
    template_fields = isolated.PythonVirtualenvOperator.template_fields
    custom_operator_name = "@task.virtualenv"


class BranchVirtualenvDecoratedOperator(
    PythonDecoratedOperator, isolated.BranchPythonVirtualenvOperator
):
    template_fields = isolated.PythonVirtualenvOperator.template_fields
    custom_operator_name = "@task.branch_virtualenv"


class ExternalPythonDecoratedOperator(PythonDecoratedOperator, isolated.ExternalPythonOperator):
    template_fields = isolated.ExternalPythonOperator.template_fields
    custom_operator_name = "@task.external_python"


class BranchExternalPythonDecoratedOperator(
    PythonDecoratedOperator, isolated.BranchExternalPythonOperator
):
    template_fields = isolated.ExternalPythonOperator.template_fields
    custom_operator_name = "@task.branch_external_python"


class DecoratedSensorOperator(DecoratedOperator, PythonSensor):
    template_fields = PythonSensor.template_fields
    custom_operator_name = "@task.sensor"

    def __init__(self, **kwargs: Any) -> None:
        call = {name: kwargs.get(name) for name in ("python_callable", "op_args", "op_kwargs")}
        super().__init__(kwargs_to_upstream=call, **kwargs)


class BashDecoratedOperator(DecoratedOperator, BashOperator):
    """Runs the command that the function returns, which may be a template or a script's name."""

    template_fields: Sequence[str] = ("op_args", "op_kwargs", *BashOperator.template_fields)
    custom_operator_name = "@task.bash"
    overwrite_rtif_after_execution = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(bash_command="", **kwargs)

    def execute(self, context: Context) -> Any:
        function, args = self.python_callable, self.op_args
        kwargs = calling.determine_kwargs(function, args, calling.offered(context, self.op_kwargs))
        command = calling.call_to_end(function, args, kwargs, context.get("outlet_events"))
        if not isinstance(command, str) or not command.strip():
            raise TypeError(
                f"The function of task {self.task_id!r} returned {command!r}. "
                "With @task.bash, return the command to run."
            )
        self.bash_command = self.render_template(command, context)
        return super().execute(context)


def _decorator(operator_class: type[DecoratedOperator], **defaults: Any) -> Callable[..., Any]:
    def decorator(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> Any:
        return task_decorator_factory(
            python_callable, decorated_operator_class=operator_class, **(defaults | kwargs)
        )

    return decorator


bash_task = _decorator(BashDecoratedOperator)
branch_task = _decorator(BranchDecoratedOperator)
short_circuit_task = _decorator(ShortCircuitDecoratedOperator)
sensor_task = _decorator(DecoratedSensorOperator, multiple_outputs=False)
virtualenv_task = _decorator(VirtualenvDecoratedOperator)
branch_virtualenv_task = _decorator(BranchVirtualenvDecoratedOperator)
external_python_task = _decorator(ExternalPythonDecoratedOperator)
branch_external_python_task = _decorator(BranchExternalPythonDecoratedOperator)

DECORATORS: dict[str, Callable[..., Any]] = {
    "python": python_task,
    "bash": bash_task,
    "branch": branch_task,
    "short_circuit": short_circuit_task,
    "sensor": sensor_task,
    "virtualenv": virtualenv_task,
    "branch_virtualenv": branch_virtualenv_task,
    "external_python": external_python_task,
    "branch_external_python": branch_external_python_task,
}
