"""What every task decorator is made of: an operator around a function, and its factory."""

import functools
import inspect
import textwrap
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from headwater.model.states import TriggerRule
from headwater.sdk.assets import Asset
from headwater.sdk.decorators.signatures import check_call, check_names
from headwater.sdk.expansion import Expansion, Product, Rows
from headwater.sdk.mapping import MappedOperator, reject_repeats
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operator_defaults import init_parameters, reject_unknown, surroundings
from headwater.sdk.xcom_arg import PlainXComArg

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.groups import TaskGroup


def get_unique_task_id(
    task_id: str, dag: "DAG | None" = None, task_group: "TaskGroup | None" = None
) -> str:
    """`task_id`, or `task_id__1` and so on if it is taken."""
    group = surroundings({"dag": dag, "task_group": task_group})["task_group"]
    return str(group.free_task_label(task_id)) if group else task_id


class DecoratedOperator(BaseOperator):
    """Comes first in the bases of an operator that a decorator makes from a function."""

    template_fields: Sequence[str] = ("op_args", "op_kwargs")
    shallow_copy_attrs: Sequence[str] = ("python_callable",)

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        task_id: str,
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        kwargs_to_upstream: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not self._unmapped:
            task_id = get_unique_task_id(task_id, kwargs.get("dag"), kwargs.get("task_group"))
        op_args = op_args or []
        op_kwargs = check_call(python_callable, op_args, op_kwargs or {}, kwargs["default_args"])
        self.python_callable = python_callable
        self.op_args: Any = op_args
        self.op_kwargs: Any = op_kwargs
        passed_on = dict(kwargs_to_upstream or {})
        if "op_kwargs" in passed_on:
            passed_on["op_kwargs"] = op_kwargs
        super().__init__(task_id=task_id, **passed_on, **kwargs)

    def execute(self, context: Any) -> Any:
        """An asset that is passed in is an inlet, and one that is returned is an outlet."""
        arguments = [*self.op_args, *self.op_kwargs.values()]
        self.inlets = self.inlets + [each for each in arguments if isinstance(each, Asset)]
        result = super().execute(context)
        returned = result if isinstance(result, list) else [result]
        self.outlets = self.outlets + [each for each in returned if isinstance(each, Asset)]
        return result

    def get_python_source(self) -> str:
        """The function's source without its decorators, to run in another interpreter."""
        import ast

        source = textwrap.dedent(inspect.getsource(self.python_callable))
        start = ast.parse(source).body[0].lineno
        return "".join(source.splitlines(keepends=True)[start - 1 :])


class DecoratedMappedOperator(MappedOperator):
    """Its expansion gives arguments to the function, not to the operator."""

    def _instance_kwargs(self, mapped: dict[str, Any]) -> dict[str, Any]:
        shared = self.partial_kwargs.get("op_kwargs") or {}
        if self._strict:
            reject_repeats(f"Task {self.task_id!r}", shared, mapped)
        return self.partial_kwargs | {"op_kwargs": {**shared, **mapped}}


def _returns_mapping(function: Callable[..., Any]) -> bool:
    try:
        annotation = inspect.signature(function).return_annotation
        if isinstance(annotation, str):
            # Only the outer name matters, and the rest may be imported just for type checkers.
            names = getattr(inspect.unwrap(function), "__globals__", {})
            annotation = eval(annotation.strip("'\"").partition("[")[0], names)
            if "|" in str(inspect.signature(function).return_annotation).rpartition("]")[2]:
                return False
    except (NameError, AttributeError, SyntaxError, TypeError, ValueError):
        return False
    kind = typing.get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, Mapping)


class TaskDecorator:
    """A decorated function. Each call adds a task to the DAG and gives that task's output."""

    _airflow_is_task_decorator = True

    def __init__(
        self,
        function: Callable[..., Any],
        operator_class: type[BaseOperator],
        multiple_outputs: bool | None,
        kwargs: Mapping[str, Any],
    ) -> None:
        if not callable(function):
            raise TypeError(f"A task decorator takes keyword arguments only, not {function!r}.")
        functools.update_wrapper(self, function, updated=())
        if "self" in inspect.signature(function).parameters:
            raise TypeError(f"{function.__qualname__} is a method, so it cannot be a @task.")
        self.function = function
        self.operator_class = operator_class
        self.multiple_outputs = (
            _returns_mapping(function) if multiple_outputs is None else multiple_outputs
        )
        self.kwargs = {"task_id": getattr(function, "__name__", None), **kwargs}
        self.is_setup = False
        self.is_teardown = False
        self.on_failure_fail_dagrun = False
        self.returns_dag_result = False

    def __repr__(self) -> str:
        return f"<@task {self.kwargs['task_id']}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> PlainXComArg:
        settings = self._settings()
        kwargs = {**settings.pop("op_kwargs", {}), **kwargs}
        return self._output_of(self.operator_class(op_args=args, op_kwargs=kwargs, **settings))

    def override(self, **kwargs: Any) -> "TaskDecorator":
        """The same function with other operator arguments."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), kwargs=self.kwargs | kwargs)
        return changed

    def partial(self, /, **kwargs: Any) -> "TaskDecorator":
        shared = self._check_arguments(kwargs)
        return self.override(op_kwargs=shared | kwargs)

    def expand(self, /, **kwargs: Any) -> PlainXComArg:
        self._check_arguments(kwargs)
        return self._mapped(Product(self._subject, kwargs), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> PlainXComArg:
        return self._mapped(Rows(self._subject, kwargs), strict)

    @property
    def _subject(self) -> str:
        return f"Task {self.kwargs['task_id']!r}"

    def _check_arguments(self, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        shared = dict(self.kwargs.get("op_kwargs", {}))
        check_names(self._subject, self.function, kwargs)
        reject_repeats(self._subject, shared, kwargs)
        return shared

    def _settings(self) -> dict[str, Any]:
        settings = {"python_callable": self.function, "multiple_outputs": self.multiple_outputs}
        settings |= self.kwargs
        settings.pop("on_failure_fail_dagrun", None)
        if self.is_teardown:
            if "trigger_rule" in settings:
                raise ValueError(
                    f"{self._subject} is a teardown, so it cannot have a trigger_rule."
                )
            return settings | {"trigger_rule": TriggerRule.ALL_DONE_SETUP_SUCCESS}
        return settings

    def _mapped(self, expansion: Expansion, strict: bool) -> PlainXComArg:
        settings = self._settings()
        known = init_parameters(self.operator_class)
        unknown = [name for name in settings if name not in known]
        reject_unknown(self.operator_class, settings["task_id"], unknown)
        settings["task_id"] = get_unique_task_id(
            settings["task_id"], settings.get("dag"), settings.get("task_group")
        )
        return self._output_of(
            DecoratedMappedOperator.of(self.operator_class, settings, expansion, strict)
        )

    def _output_of(self, task: BaseOperator) -> PlainXComArg:
        task.is_setup = self.is_setup
        task.is_teardown = self.is_teardown
        task.returns_dag_result = self.returns_dag_result
        task.on_failure_fail_dagrun = self.kwargs.get(
            "on_failure_fail_dagrun", self.on_failure_fail_dagrun
        )
        documented = task.doc or task.doc_md or task.doc_json or task.doc_yaml or task.doc_rst
        if self.function.__doc__ and not documented:
            task.doc_md = inspect.cleandoc(self.function.__doc__)
        return task.output


def task_decorator_factory(
    python_callable: Callable[..., Any] | None = None,
    *,
    multiple_outputs: bool | None = None,
    decorated_operator_class: type[BaseOperator],
    **kwargs: Any,
) -> Any:
    """The body of a decorator that is used both bare and with keyword arguments."""

    def decorate(function: Callable[..., Any]) -> TaskDecorator:
        return TaskDecorator(function, decorated_operator_class, multiple_outputs, kwargs)

    return decorate if python_callable is None else decorate(python_callable)
