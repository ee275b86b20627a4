"""Params: values with defaults and JSON schemas, which a run's conf may replace."""

import copy
from collections.abc import ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any

from headwater.rules.params import violation
from headwater.sdk.exceptions import ParamValidationError
from headwater.sdk.project_settings import airflow_flag
from headwater.sdk.resolving import NOTSET, Resolvable

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.operator import BaseOperator


class Param:
    """Further keyword arguments make up its JSON schema, unless `schema=` gives a whole one."""

    def __init__(
        self,
        default: Any = NOTSET,
        description: str | None = None,
        source: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.value = default
        self.description = description
        self.source = source
        self.schema: dict[str, Any] = kwargs.get("schema", kwargs) or {}

    def __repr__(self) -> str:
        return f"Param({self.value!r})"

    @property
    def has_value(self) -> bool:
        return self.value is not NOTSET and self.value is not None

    def resolve(self, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        """Check `value`, or else the present one, then keep and return it."""
        value = self.value if value is NOTSET else value
        problem = "it has no value" if value is NOTSET else violation(value, self.schema)
        if problem is None:
            self.value = value
            return value
        if suppress_exception:
            return None
        raise ParamValidationError(problem)

    def dump(self) -> dict[str, Any]:
        value = None if self.value is NOTSET else self.value
        return {"value": value, "description": self.description, "schema": self.schema}


class ParamsDict(MutableMapping[str, Any]):
    """Indexing gives checked values; `items()` and `values()` give the `Param` objects."""

    def __init__(
        self, dict_obj: Mapping[str, Any] | None = None, suppress_exception: bool = False
    ) -> None:
        if not (dict_obj is None or isinstance(dict_obj, Mapping)):
            raise TypeError(f"params must be a dict, not {dict_obj!r}.")
        self.suppress_exception = suppress_exception
        self._params = {
            name: value if isinstance(value, Param) else Param(value)
            for name, value in (dict_obj or {}).items()
        }

    def __getitem__(self, name: str) -> Any:
        return self._checked(name, self._params[name])

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Param):
            self._params[name] = value
        elif name in self._params:
            # Tasks share Param objects with their DAG, so one is never changed in place.
            param = copy.copy(self._params[name])
            self._checked(name, param, value)
            self._params[name] = param
        else:
            self._params[name] = Param(value)

    def _checked(self, name: str, param: Param, value: Any = NOTSET) -> Any:
        try:
            return param.resolve(value, self.suppress_exception)
        except ParamValidationError as error:
            raise ParamValidationError(f"Param {name!r} is not valid: {error}.") from None

    def __delitem__(self, name: str) -> None:
        del self._params[name]

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __eq__(self, other: object) -> bool:
        return self.dump() == (other.dump() if isinstance(other, ParamsDict) else other)

    def __repr__(self) -> str:
        return repr(self.dump())

    def __copy__(self) -> "ParamsDict":
        return ParamsDict(self._params, self.suppress_exception)

    copy = __copy__

    def get_param(self, key: str) -> Param:
        return self._params[key]

    def items(self) -> ItemsView[str, Param]:
        return self._params.items()

    def values(self) -> ValuesView[Param]:
        return self._params.values()

    def update(self, other: Any = (), /, **kwargs: Any) -> None:
        super().update(other._params if isinstance(other, ParamsDict) else other, **kwargs)

    def dump(self) -> dict[str, Any]:
        """The values, with None for any that is missing or not valid."""
        return {name: param.resolve(suppress_exception=True) for name, param in self.items()}

    def validate(self) -> dict[str, Any]:
        return {name: self[name] for name in self}


class DagParam(Resolvable):
    """A parameter of a `@dag` function: its value in the run that is under way."""

    def __init__(self, current_dag: "DAG", name: str, default: Any = NOTSET) -> None:
        if default is not NOTSET:
            current_dag.params[name] = default
        self.current_dag = current_dag
        self._name = name
        self._default = default

    def __repr__(self) -> str:
        return f"DagParam({self._name!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "DagParam":
        return self

    def resolve(self, context: Mapping[str, Any]) -> Any:
        conf = context["dag_run"].conf or {}
        if self._name in conf:
            return conf[self._name]
        if self._default is not NOTSET and not isinstance(self._default, Param):
            return self._default
        if self._name in context["params"]:
            return context["params"][self._name]
        raise ParamValidationError(
            f"Param {self._name!r} has no default. Give it a value in the run's conf."
        )


def params_for(
    dag: "DAG", task: "BaseOperator | None", conf: Mapping[str, Any] | None
) -> dict[str, Any]:
    """`params` in a task's context: the DAG's, then the task's, then the run's conf."""
    params = ParamsDict(dag.params)
    if task is not None and task.params:
        params.update(task.params)
    if conf and airflow_flag("core", "dag_run_conf_overrides_params", True):
        params.update(conf)
    return params.validate()
