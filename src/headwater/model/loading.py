"""The result of importing one DAG file."""

from headwater.model.assets import AssetDefinition
from headwater.model.base import Record, Variant
from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding, LoadError
from headwater.model.options import DagOptions


class FileLoad(Variant, frozen=True):
    file: str
    """Relative to the DAGs folder, with forward slashes."""
    dags: tuple[DagDefinition, ...] = ()
    errors: tuple[LoadError, ...] = ()
    findings: tuple[Finding, ...] = ()
    source: str = ""
    """The text that was imported."""
    opened: tuple[str, ...] = ()
    """Absolute paths of the project's files and folders that the import read."""
    variables: tuple[str, ...] = ()
    connections: tuple[str, ...] = ()
    used_network: bool = False
    fork_safe: bool = True
    options: dict[str, DagOptions] = {}  # noqa: RUF012
    """By DAG id: what the file gives, until `rules.sections` has resolved it into `dags`."""
    imported: dict[str, str] = {}  # noqa: RUF012
    """By DAG id: the other file that made the whole DAG, as this one imported it."""
    unused_assets: tuple[AssetDefinition, ...] = ()
    """Those with a policy that the import made, and that none of its DAGs names."""


class Basis(Record, frozen=True):
    """What an import is known to have rested on."""

    paths: tuple[str, ...]
    digest: str
    """Of what those paths held, of the settings and of Headwater's version."""
    variables: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    """Of the Variables' keys that it listed."""
    connections: tuple[str, ...] = ()
