"""Finding the modules of installed providers, and the old names that are laid over them."""

from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from headwater.compat import successors
from headwater.sdk import providers

PACKAGE = "airflow.providers"


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        successors.complete(module)


class _OnlyOldNames:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successors.complete(module)


def is_provider(module: str) -> bool:
    """The standard provider reaches into Airflow's database, so Headwater has its own."""
    return module.startswith(f"{PACKAGE}.") and module.split(".")[2] != "standard"


def find_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    spec = None
    if is_provider(name):
        spec = PathFinder.find_spec(name, providers.folders() if name.count(".") == 2 else path)
    if not successors.covers(name):
        return spec
    if spec is None:
        return ModuleSpec(name, _OnlyOldNames(), origin="headwater", is_package=True)  # type: ignore[arg-type]
    if isinstance(spec.loader, SourceFileLoader):
        spec.loader = _WithOldNames(name, spec.loader.path)
    return spec
