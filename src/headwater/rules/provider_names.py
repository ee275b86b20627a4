"""The names of providers: as packages, as modules, and as people type them."""

import re

ENTRY_POINT_GROUP = "apache_airflow_provider"
PREFIX = "apache-airflow-providers-"
STANDARD = f"{PREFIX}standard"
CORE_PACKAGES = ("apache-airflow", "apache-airflow-core", "apache-airflow-task-sdk")
PROVIDED_VERSIONS = {
    "apache-airflow": "3.4.0",
    "apache-airflow-core": "3.4.0",
    "apache-airflow-task-sdk": "1.4.0",
    STANDARD: "1.22.1",
}
"""What providers require and Headwater stands in for."""
BUILT_IN = tuple(PROVIDED_VERSIONS)

_FAMILIES = frozenset({"apache", "atlassian", "cncf", "common", "dbt", "ibm", "microsoft"})
_OTHER_MAKERS = {"cosmos": "astronomer-cosmos"}
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(.*)", re.DOTALL)


def canonical(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def split_requirement(text: str) -> tuple[str, str]:
    """The canonical name, which is empty if there is none, and all that follows it."""
    parts = _REQUIREMENT.fullmatch(text)
    return (canonical(parts[1]), parts[2]) if parts else ("", text)


def requirement_of(typed: str) -> str:
    """`cncf.kubernetes>=10` is `apache-airflow-providers-cncf-kubernetes>=10`."""
    name, rest = split_requirement(typed)
    if not name:
        raise ValueError(f"{typed!r} is not a provider's name. Write one such as postgres.")
    if "airflow" in name or name in _OTHER_MAKERS.values():
        return name + rest
    return _OTHER_MAKERS.get(name, PREFIX + name) + rest


def short_name(package: str) -> str:
    name = package.removeprefix(PREFIX)
    return name.replace("-", ".") if name != package else name


def provider_of(module: str) -> str:
    """The short name of the provider that holds a module below `airflow.providers`."""
    words = module.split(".")[2:]
    return ".".join(words[:2] if words[0] in _FAMILIES else words[:1])
