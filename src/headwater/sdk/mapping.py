"""Mapped tasks: one definition, and an operator built for each instance when it runs."""

from collections.abc import Mapping
from typing import Any

from headwater.sdk import findings
from headwater.sdk.expansion import Expansion, Product, Rows
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operator_defaults import init_parameters, reject_unknown, surroundings
from headwater.sdk.params import params_for
from headwater.sdk.resolving import NOTSET

_COMMON = init_parameters(BaseOperator)
_PLACE = ("task_id", "dag", "task_group", "default_args", "params")
_READ_BY_THE_SCHEDULER = frozenset(
    [
        "task_id",
        "pool",
        "pool_slots",
        "priority_weight",
        "retries",
        "retry_delay",
        "trigger_rule",
        "outlets",
        "max_active_tis_per_dag",
        "max_active_tis_per_dagrun",
        "depends_on_past",
    ]
)


class OperatorPartial:
    """An operator class and the arguments that all instances share."""

    def __init__(self, operator_class: type[BaseOperator], kwargs: Mapping[str, Any]) -> None:
        self.operator_class = operator_class
        self.kwargs = {**kwargs, **surroundings(kwargs)}
        if "task_id" not in kwargs:
            raise TypeError(f"{operator_class.__name__}.partial() needs a task_id.")
        self._subject = f"Task {kwargs['task_id']!r}"
        self._check_names(kwargs)

    def _check_names(self, kwargs: Mapping[str, Any]) -> None:
        known = init_parameters(self.operator_class)
        unknown = [name for name in kwargs if name not in known]
        reject_unknown(self.operator_class, self.kwargs["task_id"], unknown)

    def expand(self, **kwargs: Any) -> "MappedOperator":
        """One instance for each combination of the given lists, dicts and outputs."""
        self._check_names(kwargs)
        reject_repeats(self._subject, self.kwargs.keys() - {"params"}, kwargs)
        for name in sorted(_READ_BY_THE_SCHEDULER & kwargs.keys()):
            findings.report(
                "ignored-argument",
                f"{self._subject} expands over {name}, which all its instances must share.",
                f"Give one {name} in partial().",
            )
        return self._mapped(Product(self._subject, kwargs), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> "MappedOperator":
        """One instance for each dict. Unless `strict`, a dict may replace shared arguments."""
        return self._mapped(Rows(self._subject, kwargs), strict)

    def _mapped(self, expansion: Expansion, strict: bool) -> "MappedOperator":
        return MappedOperator.of(self.operator_class, self.kwargs, expansion, strict)


def reject_repeats(subject: str, shared: Any, given: Mapping[str, Any]) -> None:
    if repeated := [name for name in given if name in shared]:
        raise TypeError(
            f"{subject} already has {', '.join(map(repr, repeated))} from partial(). "
            "Give each argument once."
        )


class MappedOperator(BaseOperator):
    """Stands in the DAG for all instances. It has their common arguments as attributes."""

    is_mapped = True
    expansion: Expansion

    @classmethod
    def of(
        cls,
        operator_class: type[BaseOperator],
        kwargs: Mapping[str, Any],
        expansion: Expansion,
        strict: bool,
    ) -> "MappedOperator":
        kwargs = {**kwargs, **surroundings(kwargs)}
        class_defaults = {
            name: parameter.default
            for name, parameter in init_parameters(operator_class).items()
            if name in _COMMON
            and parameter != _COMMON[name]
            and parameter.default not in (parameter.empty, None, NOTSET)
            and name not in kwargs["default_args"]
        }
        common = {name: value for name, value in kwargs.items() if name in _COMMON}
        shared = {name: value for name, value in kwargs.items() if name not in _PLACE}
        return cls(blueprint=(operator_class, shared, expansion, strict), **class_defaults | common)

    def __init__(
        self,
        *,
        blueprint: tuple[type[BaseOperator], dict[str, Any], Expansion, bool],
        **kwargs: Any,
    ) -> None:
        self._operator_class, self.partial_kwargs, self.expansion, self._strict = blueprint
        self.template_fields = self._operator_class.template_fields
        self.template_ext = self._operator_class.template_ext
        self.operator_extra_links = self._operator_class.operator_extra_links
        super().__init__(**kwargs)
        if group := self.get_closest_mapped_task_group():
            raise NotImplementedError(
                f"Task {self.task_id!r} is mapped inside the mapped group {group.group_id!r}. "
                "Flatten the items in a task, and expand once."
            )
        self._follow_outputs_in(self.expansion)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["partial_kwargs"][name]
        except KeyError:
            raise AttributeError(f"A mapped task has no attribute {name!r}.") from None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._wires_outputs and name in init_parameters(self._operator_class).keys() - _PLACE:
            self.partial_kwargs[name] = value

    def __repr__(self) -> str:
        return f"<Mapped({self.task_type}): {self.task_id}>"

    @property
    def operator_class(self) -> type[BaseOperator]:
        return self._operator_class

    def _instance_kwargs(self, mapped: dict[str, Any]) -> dict[str, Any]:
        if self._strict:
            reject_repeats(f"Task {self.task_id!r}", self.partial_kwargs, mapped)
        return self.partial_kwargs | mapped

    def _concrete(self, context: Any) -> BaseOperator:
        arguments = self.expansion.arguments(context)
        kwargs = self._instance_kwargs(arguments.values)
        params = {**dict(self.params.items()), **(kwargs.pop("params", None) or {})}
        kwargs |= {"task_id": self.task_id, "dag": self._dag, "task_group": self.task_group}
        task = self._operator_class(
            **kwargs, default_args=self.default_args, params=params, _unmapped=True
        )
        for name in ("upstream_task_ids", "downstream_task_ids", "is_setup", "is_teardown"):
            setattr(task, name, getattr(self, name))
        task.task_id = self.task_id
        task.on_failure_fail_dagrun = self.on_failure_fail_dagrun
        task.inlets += [inlet for inlet in self.inlets if inlet not in task.inlets]
        task.outlets += [outlet for outlet in self.outlets if outlet not in task.outlets]
        context["task"] = task
        if "params" in arguments.values:
            context["params"] = params_for(self.dag, task, context["dag_run"].conf)
        fetched = {id(arguments.values[name]) for name in arguments.fetched}
        task._do_render_template_fields(task, task.template_fields, context, None, fetched)
        return task
