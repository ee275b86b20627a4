"""The errors for `airflow` names that no table lists."""

from headwater.compat import absent, table
from headwater.rules.suggestions import nearest

_TWO_WORD_PROVIDERS = frozenset({"apache", "atlassian", "cncf", "common", "dbt", "microsoft"})
_ONCE_HELD_PROVIDERS = (
    "airflow.contrib.",
    "airflow.hooks.",
    "airflow.operators.",
    "airflow.sensors.",
)
_WAY_ROUND = "Check the spelling, or use a name from airflow.sdk or the standard provider."


def no_module(module: str, wanted: str) -> ModuleNotFoundError:
    """`module` is the first missing package on the way to `wanted`."""
    advice = _advice(wanted if module.startswith("airflow.providers.") else module)
    return ModuleNotFoundError(f"No module named {module!r}. {advice}", name=module)


def _advice(module: str) -> str:
    words = module.split(".")
    if words[1] == "providers" and words[2] != "standard":
        provider = "-".join(words[2:4] if words[2] in _TWO_WORD_PROVIDERS else words[2:3])
        return (
            f"It belongs to apache-airflow-providers-{provider}, and Headwater has only the "
            f"standard provider. {absent.PROVIDER.way_round}"
        )
    parent, _, last = module.rpartition(".")
    siblings = [name.rpartition(".") for name in table.all_modules()]
    if near := nearest(last, [name for package, _, name in siblings if package == parent]):
        hint = f"Did you mean '{parent}.{near}'?"
    else:
        hint = _WAY_ROUND
    if module.startswith(_ONCE_HELD_PROVIDERS):
        hint += (
            " If it is a provider's old name: Headwater has only the standard provider. "
            + absent.PROVIDER.way_round
        )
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
