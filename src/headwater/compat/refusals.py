"""The errors for `airflow` names that no table lists."""

import sys

from headwater.compat import table, wheels
from headwater.rules.provider_names import provider_of, requirement_of
from headwater.rules.suggestions import nearest

_ONCE_HELD_PROVIDERS = (
    "airflow.contrib.",
    "airflow.hooks.",
    "airflow.operators.",
    "airflow.sensors.",
)
_WAY_ROUND = "Check the spelling, or use a name from airflow.sdk or the standard provider."


def no_module(module: str, wanted: str) -> ModuleNotFoundError:
    """`module` is the first missing package on the way to `wanted`."""
    advice = _provider_advice(module, wanted) if wheels.is_provider(module) else _advice(module)
    return ModuleNotFoundError(f"No module named {module!r}. {advice}", name=module)


def _provider_advice(module: str, wanted: str) -> str:
    provider = provider_of(wanted)
    package = requirement_of(provider)
    if len(module) > len(f"{wheels.PACKAGE}.{provider}") and not _is_ours(provider):
        return (
            f"The installed {package} does not have it. Check the spelling, or install a release "
            f"that does: headwater providers install '{provider}==VERSION'"
        )
    return f"It belongs to {package}. Install it: headwater providers install {provider}"


def _is_ours(provider: str) -> bool:
    """Part of common.compat is built in, until the real one is installed."""
    return not hasattr(sys.modules.get(f"{wheels.PACKAGE}.{provider}"), "__file__")


def _advice(module: str) -> str:
    parent, _, last = module.rpartition(".")
    siblings = [name.rpartition(".") for name in table.all_modules()]
    if near := nearest(last, [name for package, _, name in siblings if package == parent]):
        hint = f"Did you mean '{parent}.{near}'?"
    else:
        hint = _WAY_ROUND
    if module.startswith(_ONCE_HELD_PROVIDERS):
        hint += " If it is a provider's old name, import it from below airflow.providers."
    return f"Headwater does not provide it. {hint}"


def no_name(module: str, name: str) -> str:
    message = f"Headwater does not provide {name!r} in {module}."
    if name.startswith("_"):
        return message
    homes = sorted((other for other in table.MODULES if name in table.declared(other)), key=len)
    if homes:
        return f"{message} Import it from {homes[0]}."
    if near := nearest(name, table.exports(module)):
        return f"{message} Did you mean {near!r}?"
    return f"{message} {_WAY_ROUND}"
