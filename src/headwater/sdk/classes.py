"""Naming a class in data, and finding it again in another process."""

import functools
import importlib
import sys
from typing import Any


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def find_class(name: str) -> Any:
    """The class that `class_name` named, even one defined inside a function."""
    module_name, _, qualified = name.partition(":")
    try:
        module = sys.modules.get(module_name) or importlib.import_module(module_name)
        return functools.reduce(getattr, qualified.split("."), module)
    except (ImportError, AttributeError) as error:
        found = _among_live_classes(module_name, qualified)
        if found is None:
            raise ImportError(
                f"The class {qualified} of '{module_name}' cannot be found in this process. "
                "Define it at the top level of a module that both sides import."
            ) from error
        return found


def _among_live_classes(module_name: str, qualified: str) -> type | None:
    pending: list[type] = [object]
    seen: set[int] = set()
    while pending:
        cls = pending.pop()
        if id(cls) in seen:
            continue
        seen.add(id(cls))
        if cls.__qualname__ == qualified and cls.__module__ == module_name:
            return cls
        pending.extend(type.__subclasses__(cls))
    return None


def import_string(dotted_path: str) -> Any:
    """The object at a path such as `package.module.Class` or `module.Outer.Inner`."""
    parts = dotted_path.split(".")
    for cut in range(len(parts) - 1, 0, -1):
        module_name = ".".join(parts[:cut])
        try:
            module = sys.modules.get(module_name) or importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if cut > 1 and error.name == module_name:
                continue
            raise
        try:
            return functools.reduce(getattr, parts[cut:], module)
        except AttributeError:
            missing = ".".join(parts[cut:])
            raise ImportError(f"The module '{module_name}' has no '{missing}'.") from None
    raise ImportError(f"'{dotted_path}' is not a dotted path such as 'package.module.Class'.")
