"""Assets as authors write them, and the conditions that `&` and `|` make of them."""

import inspect
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from headwater.model.assets import (
    AllOf,
    AnyOf,
    AssetDefinition,
    AssetPointer,
    ByAlias,
    ByName,
    ByUri,
    Condition,
    Watcher,
)
from headwater.model.events import StoredAsset
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.model.options import AssetPolicy
from headwater.rules.option_values import check_keys, naming
from headwater.rules.uris import check_identifier, drops_password
from headwater.sdk import asset_functions, findings
from headwater.sdk.asset_uris import identity_of, other_spellings

if TYPE_CHECKING:
    from headwater.sdk.triggers.base import BaseEventTrigger


class BaseAsset:
    """Anything that a DAG can wait for."""

    @property
    def pointer(self) -> AssetPointer:
        raise TypeError(f"{self!r} is a condition. Name a single asset or alias here.")

    @property
    def requires_batching(self) -> bool:
        """Meeting it can take more than one event."""
        return False

    def condition(self) -> Condition:
        return self.pointer

    def leaves(self) -> Iterator["BaseAsset"]:
        """The assets, references and aliases that it is made of."""
        yield self

    def iter_assets(self) -> Iterator[tuple["AssetUniqueKey", "Asset"]]:
        assets = dict.fromkeys(leaf for leaf in self.leaves() if isinstance(leaf, Asset))
        return ((AssetUniqueKey.from_asset(asset), asset) for asset in assets)

    def iter_datasets(self) -> Iterator[tuple[str, "Asset"]]:
        return ((asset.uri, asset) for _, asset in self.iter_assets())

    def __and__(self, other: "BaseAsset") -> "BaseAsset":
        return AssetAll.joining(self, other) if isinstance(other, BaseAsset) else NotImplemented

    def __or__(self, other: "BaseAsset") -> "BaseAsset":
        return AssetAny.joining(self, other) if isinstance(other, BaseAsset) else NotImplemented


@dataclass
class AssetWatcher:
    """Records an event on its asset each time the trigger fires."""

    name: str
    trigger: "BaseEventTrigger"

    def __post_init__(self) -> None:
        from headwater.sdk.triggers.base import BaseEventTrigger

        if not isinstance(self.trigger, BaseEventTrigger):
            raise ValueError(
                f"Watcher {self.name!r} has a {type(self.trigger).__name__} as its trigger. "
                "Use a subclass of BaseEventTrigger."
            )


@dataclass
class AssetAccessControl:
    """Which teams may use an asset. Headwater has no teams, so giving one is a finding."""

    producer_teams: list[str] = field(default_factory=list)
    consumer_teams: list[str] | None = None
    allow_global: bool = True


class Asset(BaseAsset):
    """A piece of data that tasks update and DAGs wait for. Its URI alone is its identity."""

    asset_type: ClassVar[str] = "asset"
    _spellings: tuple[str, ...] = ()

    def __init__(
        self,
        name: str | os.PathLike[str] | None = None,
        uri: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        group: str | None = None,
        extra: Mapping[str, Any] | None = None,
        watchers: Iterable[AssetWatcher] | None = None,
        access_control: AssetAccessControl | None = None,
        **options: object,
    ) -> None:
        """`options` are Headwater's own, such as `freshness` and `min`."""
        if isinstance(uri, Mapping):
            # Airflow 2's order is Dataset(uri, extra).
            uri, extra = None, uri
        self.name, self.uri = _name_and_uri(name, uri)
        self._spellings = other_spellings(_text("URI", name if uri is None else uri), self.uri)
        self.group = self.asset_type if group is None else group
        if self.group != "":
            check_identifier("group", self.group)
        if not isinstance(extra, Mapping | None):
            raise TypeError(f"The extra of asset {self.name!r} must be a dict, not {extra!r}.")
        self.extra = dict(extra or {})
        self.watchers = list(watchers or ())
        self.access_control = access_control or AssetAccessControl()
        self._place = findings.author_place()
        self.policy = _policy(self, options) if options else AssetPolicy()
        if self.access_control != AssetAccessControl():
            findings.report(
                "ignored-argument",
                f"Asset {self.name!r} sets access_control, which does nothing: there are no teams.",
                "Remove it. Any DAG may update or wait for any asset.",
            )

    @staticmethod
    def ref(*, name: str = "", uri: str = "") -> "AssetRef":
        """Point at an asset that is defined elsewhere."""
        if bool(name) == bool(uri):
            raise TypeError("Asset.ref needs either name= or uri=, and not both.")
        return AssetNameRef(name) if name else AssetUriRef(uri)

    @staticmethod
    def from_stored(stored: StoredAsset) -> "Asset":
        # It was checked on its way into the store, and a run may hold thousands of events.
        asset = Asset.__new__(Asset)
        asset.name, asset.uri, asset.group = stored.name, stored.uri, stored.group
        asset.extra, asset.watchers, asset.policy = dict(stored.extra), [], AssetPolicy()
        asset.access_control, asset._place = AssetAccessControl(), findings.Place()
        return asset

    @property
    def pointer(self) -> ByUri:
        return ByUri(self.uri)

    @property
    def normalized_uri(self) -> str | None:
        """The URI, or None if it is a plain name."""
        return self.uri if ":/" in self.uri else None

    def definition(self) -> AssetDefinition:
        return AssetDefinition(
            uri=self.uri,
            name=self.name,
            named=not _spells(self.name, self.uri),
            group=self.group,
            extra=self._plain_extra(),
            watchers=tuple(self._watcher(watcher) for watcher in self.watchers),
            line=self._place.line,
            policy=self.policy,
            spellings=self._spellings,
        )

    def _watcher(self, watcher: object) -> Watcher:
        if not isinstance(watcher, AssetWatcher):
            raise TypeError(
                f"Asset {self.name!r} has a {type(watcher).__name__} among its watchers. "
                "Write AssetWatcher(name=..., trigger=...)."
            )
        return Watcher(watcher.name, watcher.trigger.call())

    def _plain_extra(self) -> dict[str, Any]:
        try:
            text = json.dumps(self.extra, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"The extra of asset {self.name!r} is not JSON: {error}.") from None
        if len(text) > MAX_EXTRA_BYTES:
            raise ValueError(
                f"The extra of asset {self.name!r} has {len(text)} bytes; "
                f"the limit is {MAX_EXTRA_BYTES}."
            )
        return dict(json.loads(text))

    def __fspath__(self) -> str:
        return self.uri

    def __eq__(self, other: object) -> bool:
        return self.uri == other.uri if isinstance(other, Asset) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.uri)

    def __repr__(self) -> str:
        return (
            f"Asset(name={self.name!r}, uri={self.uri!r}, group={self.group!r}, "
            f"extra={self.extra!r})"
        )


class Model(Asset):
    asset_type: ClassVar[str] = "model"


def _policy(asset: Asset, options: Mapping[str, object]) -> AssetPolicy:
    with naming(f"Asset {asset.name!r}"):
        arguments = list(inspect.signature(Asset).parameters)[:-1]
        check_keys(options, [*arguments, *asset_functions.OPTIONS])
        return asset_functions.declare(asset, options)


def _name_and_uri(name: object, uri: object) -> tuple[str, str]:
    if name is None and uri is None:
        raise TypeError("An asset needs a name or a URI, as in Asset('s3://bucket/orders').")
    written = _text("URI", name if uri is None else uri)
    normal = identity_of(written)
    label = written if name is None else _text("name", name)
    if label in ("self", "context") and uri is not None and label != written:
        raise ValueError(f"An asset cannot be named {label!r}: @asset functions use that name.")
    if drops_password(written):
        findings.report(
            "password-in-uri",
            f"The URI of asset {normal!r} was written with a login, which has been dropped.",
            "Take it out of the file, and keep it in a Connection.",
        )
        label = normal if label == written else label
    return label, normal


def _text(what: str, value: object) -> str:
    # An object store's path is not `os.PathLike`, but has the rest of a path's interface.
    if isinstance(value, os.PathLike) or hasattr(value, "joinpath"):
        value = value.uri if isinstance(value, Asset) else str(value)
    check_identifier(what, value)
    return str.__str__(value)


def _spells(name: str, uri: str) -> bool:
    try:
        return name == uri or identity_of(name) == uri
    except ValueError:
        return False


@dataclass(frozen=True)
class AssetUniqueKey:
    name: str
    uri: str

    @classmethod
    def from_asset(cls, asset: Asset) -> "AssetUniqueKey":
        return cls(asset.name, asset.uri)

    def to_asset(self) -> Asset:
        return Asset(self.name, self.uri)


class AssetRef(BaseAsset):
    """What `Asset.ref` gives."""


@dataclass(frozen=True)
class AssetNameRef(AssetRef):
    name: str

    def __post_init__(self) -> None:
        check_identifier("name", self.name)

    @property
    def pointer(self) -> ByName:
        return ByName(self.name)


@dataclass(frozen=True)
class AssetUriRef(AssetRef):
    uri: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "uri", identity_of(self.uri))

    @property
    def pointer(self) -> ByUri:
        return ByUri(self.uri)


@dataclass(frozen=True)
class AssetAlias(BaseAsset):
    """A name for whichever assets a task attaches to it while it runs."""

    name: str
    _: KW_ONLY
    group: str = field(default="asset", compare=False)

    def __post_init__(self) -> None:
        check_identifier("alias", self.name)
        if self.group != "asset":
            message = f"Alias {self.name!r} sets a group, but only assets are listed by group."
            findings.report("ignored-argument", message, "Set it on the assets instead.")

    @property
    def pointer(self) -> ByAlias:
        return ByAlias(self.name)


class AssetBooleanCondition(BaseAsset):
    _variant: ClassVar[type[AllOf] | type[AnyOf]]

    def __init__(self, *objects: BaseAsset) -> None:
        for part in objects:
            if not isinstance(part, BaseAsset):
                raise TypeError(
                    f"{part!r} cannot be waited for: a condition holds only assets, references "
                    "and aliases. Wrap a URI in Asset(...)."
                )
        self.objects = objects

    @classmethod
    def joining(cls, left: BaseAsset, right: BaseAsset) -> BaseAsset:
        return cls(*left.objects, right) if isinstance(left, cls) else cls(left, right)

    @property
    def requires_batching(self) -> bool:
        return any(part.requires_batching for part in self.objects)

    def condition(self) -> Condition:
        """Without repeats, empty parts or a wrapper round a single part."""
        parts = tuple(dict.fromkeys(p.condition() for p in self.objects if any(p.leaves())))
        return parts[0] if len(parts) == 1 else self._variant(parts)

    def leaves(self) -> Iterator[BaseAsset]:
        for part in self.objects:
            yield from part.leaves()

    def __eq__(self, other: object) -> bool:
        return self.objects == other.objects if isinstance(other, type(self)) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.objects)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.objects))})"


class AssetAny(AssetBooleanCondition):
    _variant = AnyOf


class AssetAll(AssetBooleanCondition):
    _variant = AllOf

    @property
    def requires_batching(self) -> bool:
        return len(set(self.objects)) > 1 or super().requires_batching


def report_outlet_extra(outlet: object, dag_id: str | None = None) -> None:
    """Authors often expect an outlet's own `extra` to reach consumers on its events."""
    if isinstance(outlet, Asset) and outlet.extra:
        findings.report(
            "outlet-extra",
            f"The extra= of outlet {outlet.name!r} describes the asset, and is not copied to its "
            "events: a consumer finds it at event.asset.extra, not event.extra.",
            "To put data on the event, yield Metadata(asset, {...}) or set "
            "outlet_events[asset].extra in the task.",
            place=outlet._place,
            dag_id=dag_id,
        )


Dataset = Asset
DatasetAlias = AssetAlias
DatasetAll = AssetAll
DatasetAny = AssetAny
BaseDataset = BaseAsset
