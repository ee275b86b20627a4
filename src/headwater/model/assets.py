"""Assets, and the conditions over them that a DAG can wait for."""

from typing import Any

from headwater.model.base import Record, Variant
from headwater.model.options import AssetPolicy


class TriggerCall(Record, frozen=True):
    """A trigger as data: enough for the trigger process to build it again."""

    classpath: str
    kwargs: str
    """JSON text in the SDK's value encoding."""
    file: str | None = None
    """The DAG file, relative to the DAGs folder, if the class is defined in it."""


class Watcher(Record, frozen=True):
    name: str
    trigger: TriggerCall


class AssetDefinition(Record, frozen=True):
    """An asset as a file declares it. The normalised URI is its identity."""

    uri: str
    name: str
    """Equal to the URI, as written or normalised, if the author gave no name."""
    named: bool = False
    """The author gave a name beside the URI."""
    group: str = "asset"
    extra: dict[str, Any] = {}  # noqa: RUF012
    watchers: tuple[Watcher, ...] = ()
    line: int | None = None
    policy: AssetPolicy = AssetPolicy()
    spellings: tuple[str, ...] = ()
    """Other URIs that a provider's normaliser turns into this one."""


class ByUri(Variant, frozen=True):
    value: str


class ByName(Variant, frozen=True):
    value: str


class ByAlias(Variant, frozen=True):
    value: str


AssetPointer = ByUri | ByName | ByAlias


class AllOf(Variant, frozen=True):
    parts: tuple["Condition", ...]


class AnyOf(Variant, frozen=True):
    parts: tuple["Condition", ...]


Condition = ByUri | ByName | ByAlias | AllOf | AnyOf
