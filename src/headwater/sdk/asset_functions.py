"""An asset's options as Python gives them, and how a process finds its functions again."""

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.options import AssetFunction, AssetPolicy
from headwater.rules.asset_options import KEYS, with_asset_options

if TYPE_CHECKING:
    from headwater.sdk.assets import Asset

Function = Callable[..., Any]

_FUNCTION_KEYS = ("checks", "warn_checks", "on_alert")
OPTIONS = (*KEYS, *_FUNCTION_KEYS)


@dataclass(frozen=True)
class _Declaration:
    asset: "Asset"
    module: str
    functions: dict[AssetFunction, Function]


_declared: dict[str, list[_Declaration]] = {}


def declare(asset: "Asset", options: Mapping[str, object]) -> AssetPolicy:
    """Gives the asset's policy, and remembers it for as long as this process lives."""
    policy = with_asset_options(AssetPolicy(), {k: v for k, v in options.items() if k in KEYS})
    module = _importing_module()
    place = f"{module}:{sum(each.module == module for each in _declared.get(asset.uri, ()))}"
    checks, warnings, callbacks = (_described(k, options.get(k), place) for k in _FUNCTION_KEYS)
    declaration = _Declaration(asset, module, checks | warnings | callbacks)
    _declared.setdefault(asset.uri, []).append(declaration)
    return replace(policy, checks=(*checks, *warnings), on_alert=tuple(callbacks))


def assets_with_policy(uri: str | None = None) -> list["Asset"]:
    """Those that this process has made."""
    groups = _declared.values() if uri is None else [_declared.get(uri, [])]
    return [declaration.asset for group in groups for declaration in group]


def function_at_hand(uri: str, wanted: AssetFunction) -> Function | None:
    key = replace(wanted, files=())
    return next((d.functions[key] for d in _declared.get(uri, ()) if key in d.functions), None)


def _described(option: str, given: object, place: str) -> dict[AssetFunction, Function]:
    functions = [given] if callable(given) else () if given is None else given
    if not isinstance(functions, list | tuple) or not all(map(callable, functions)):
        raise InvalidError(f"{option}: {given!r:.80} must be a function or a list of functions.")
    blocking = option != "warn_checks"
    return {
        AssetFunction(_name_of(each), _home_of(each) or f"{place}:{option}:{index}", blocking): each
        for index, each in enumerate(functions)
    }


def _name_of(function: Function) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _home_of(function: Function) -> str | None:
    """Its module, if it can be found there by its name, as a lambda or a closure cannot."""
    module = getattr(function, "__module__", None) or ""
    found = getattr(sys.modules.get(module), _name_of(function), None)
    return module if found is function else None


def _importing_module() -> str:
    """The one whose own lines make the asset, even if they do so through a helper's function."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else ""
