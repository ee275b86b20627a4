"""`@asset`: a function that is at once an asset, the task that makes it and that task's DAG."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from headwater.model.assets import ByName
from headwater.model.queries import GetAssets
from headwater.sdk import channel
from headwater.sdk.asset_functions import OPTIONS
from headwater.sdk.assets import Asset, AssetAll, AssetWatcher, BaseAsset
from headwater.sdk.dag import DAG
from headwater.sdk.operators.python import PythonOperator

_SUPPLIED = ("self", "context", "outlet_events")


class _AssetMainOperator(PythonOperator):
    """Each parameter without a default is given the asset of that name."""

    def __init__(self, *, own_asset: Asset | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.own_asset = own_asset

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        supplied = {
            "self": self.own_asset,
            "context": context,
            "outlet_events": context["outlet_events"],
        }
        parameters = inspect.signature(self.python_callable).parameters
        arguments = {name: value for name, value in supplied.items() if name in parameters}
        return arguments | {name: self._fetch(name) for name in _inlet_names(self.python_callable)}

    def _fetch(self, name: str) -> Asset:
        found = channel.ask(GetAssets(ByName(name)))
        if not found:
            raise LookupError(
                f"The parameter {name!r} of @asset function {self.task_id!r} names no asset. "
                "Define an asset with that name, or give the parameter a default."
            )
        return Asset.from_stored(found[0])


def _inlet_names(function: Callable[..., Any]) -> list[str]:
    names = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is not parameter.empty:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(
                f"The @asset function {function.__name__!r} cannot take {parameter}: "
                "each parameter is given by name. Take `context` for the task's context."
            )
        if name not in _SUPPLIED:
            names.append(name)
    return names


class _DagMaker:
    """Takes `schedule` and any other argument of `DAG`."""

    def __init__(self, *, schedule: object, dag_id: str | None = None, **dag_arguments: Any):
        self._dag_id = dag_id
        self._dag_arguments = {"schedule": schedule, "catchup": False, **dag_arguments}

    def _make_dag(
        self, name: str, function: Any, outlets: list[BaseAsset], own_asset: Asset | None
    ) -> None:
        with DAG(dag_id=self._dag_id or name, **self._dag_arguments):
            if hasattr(function, "override"):
                if "outlets" in function.kwargs:
                    raise TypeError(
                        f"The @task under @asset {name!r} has outlets of its own. "
                        "Use @asset.multi(outlets=...) to make several assets."
                    )
                function.override(outlets=outlets)()
                return
            if own_asset is None and "self" in inspect.signature(function).parameters:
                raise TypeError(
                    f"The @asset.multi function {name!r} takes `self`, but makes several assets. "
                    "Name each as a parameter instead."
                )
            _AssetMainOperator(
                task_id=function.__name__,
                python_callable=function,
                own_asset=own_asset,
                inlets=[Asset.ref(name=inlet) for inlet in _inlet_names(function)],
                outlets=outlets,
            )


class _Multi(_DagMaker):
    """`@asset.multi`: one task that makes several assets. Waiting for it means all of them."""

    def __init__(self, *, outlets: Collection[BaseAsset], **dag_arguments: Any) -> None:
        super().__init__(**dag_arguments)
        self._made = AssetAll(*outlets)
        if not outlets:
            raise ValueError("@asset.multi has no outlets. List the assets that it makes.")

    def __call__(self, function: Callable[..., Any]) -> AssetAll:
        self._make_dag(function.__name__, function, list(self._made.leaves()), None)
        return self._made


class asset(_DagMaker):
    """The asset, its DAG and its task are named after the function, unless names are given."""

    multi = _Multi

    def __init__(
        self,
        function: object = None,
        /,
        *,
        name: str | None = None,
        uri: str | os.PathLike[str] | None = None,
        group: str | None = None,
        extra: Mapping[str, Any] | None = None,
        watchers: Iterable[AssetWatcher] | None = None,
        **dag_arguments: Any,
    ) -> None:
        if function is not None or "schedule" not in dag_arguments:
            raise TypeError("@asset needs a schedule, as in @asset(schedule='@daily') or None.")
        options = {key: dag_arguments.pop(key) for key in OPTIONS if key in dag_arguments}
        super().__init__(**dag_arguments)
        self._name, self._uri = name, uri
        self._details: dict[str, Any] = {"group": group, "extra": extra, "watchers": watchers}
        self._details |= options

    def __call__(self, function: Callable[..., Any]) -> Asset:
        made = Asset(self._name or function.__name__, self._uri, **self._details)
        self._make_dag(made.name, function, [made], made)
        return made
