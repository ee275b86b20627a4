"""`@task` and the decorators that go on top of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from headwater.sdk import providers
from headwater.sdk.classes import import_string
from headwater.sdk.decorators.base import DecoratedOperator, TaskDecorator, task_decorator_factory
from headwater.sdk.decorators.task_group import TaskGroupFactory
from headwater.sdk.exceptions import AirflowException, AirflowSkipException
from headwater.sdk.operators.python import PythonOperator
from headwater.sdk.scaffolds import ContextWrapper

Condition = Callable[[Any], Any]

context_wrapper = ContextWrapper


class PythonDecoratedOperator(DecoratedOperator, PythonOperator):
    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    custom_operator_name = "@task"

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        call: dict[str, Any] = {
            "python_callable": python_callable,
            "op_args": op_args,
            "op_kwargs": op_kwargs,
        }
        super().__init__(kwargs_to_upstream=call, **call, **kwargs)


def python_task(
    python_callable: Callable[..., Any] | None = None,
    multiple_outputs: bool | None = None,
    **kwargs: Any,
) -> Any:
    return task_decorator_factory(
        python_callable,
        multiple_outputs=multiple_outputs,
        decorated_operator_class=PythonDecoratedOperator,
        **kwargs,
    )


def _require_task(decorated: object, decorator_name: str) -> TaskDecorator:
    if not isinstance(decorated, TaskDecorator):
        raise TypeError(f"@{decorator_name} goes above @task, and {decorated!r} has none.")
    return decorated


def _skipping(
    name: str, condition: Condition, skip_when: bool, message: str | None
) -> Callable[[Any], TaskDecorator]:
    def decorate(decorated: Any) -> TaskDecorator:
        settings = _require_task(decorated, name).kwargs
        earlier = settings.get("pre_execute")

        def check(context: Any) -> None:
            if earlier is not None:
                earlier(context)
            answer = condition(context)
            holds, reason = answer if isinstance(answer, tuple) else (answer, None)
            if bool(holds) is skip_when:
                raise AirflowSkipException(reason or message or f"Its {name} condition says so.")

        settings["pre_execute"] = check
        return _require_task(decorated, name)

    return decorate


class TaskDecoratorCollection:
    """`@task`, and `@task.bash` and its kin as attributes."""

    python = staticmethod(python_task)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return python_task(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # The standard decorators are built on this module.
        from headwater.sdk.decorators.standard import DECORATORS

        if name in DECORATORS:
            return DECORATORS[name]
        declared = providers.class_paths("task-decorators", "name", "class-name")
        if name not in declared:
            known = ", ".join(sorted({*DECORATORS, *declared}))
            raise AttributeError(
                f"Headwater has no @task.{name}. It has {known}. "
                "If it is a provider's, install that with `headwater providers install`."
            )
        return import_string(declared[name])

    @staticmethod
    def run_if(condition: Condition, skip_message: str | None = None) -> Callable[[Any], Any]:
        """Skip the task unless `condition(context)` holds."""
        return _skipping("task.run_if", condition, False, skip_message)

    @staticmethod
    def skip_if(condition: Condition, skip_message: str | None = None) -> Callable[[Any], Any]:
        """Skip the task if `condition(context)` holds."""
        return _skipping("task.skip_if", condition, True, skip_message)


task = TaskDecoratorCollection()


def _as_task(function: Any) -> TaskDecorator:
    if isinstance(function, TaskGroupFactory):
        raise AirflowException("A task group cannot be a setup or a teardown. Mark tasks in it.")
    decorated: TaskDecorator = (
        function if isinstance(function, TaskDecorator) else python_task(function)
    )
    return decorated


def setup(func: Any) -> TaskDecorator:
    decorated = _as_task(func)
    decorated.is_setup = True
    return decorated


def teardown(_func: Any = None, *, on_failure_fail_dagrun: bool = False) -> Any:
    def decorate(function: Any) -> TaskDecorator:
        decorated = _as_task(function)
        decorated.is_teardown = True
        decorated.on_failure_fail_dagrun = on_failure_fail_dagrun
        return decorated

    return decorate if _func is None else decorate(_func)


def result(t: Any) -> TaskDecorator:
    """Marks the task whose return value is its run's result."""
    decorated = _require_task(t, "result")
    decorated.returns_dag_result = True
    return decorated
