"""Telling which asset is meant by the keys that tasks use: assets, references, aliases, text."""

from collections.abc import Sequence
from typing import Any

from headwater.model.assets import AssetPointer, ByName, ByUri
from headwater.sdk.asset_uris import identity_of
from headwater.sdk.assets import Asset, AssetAlias


def lineage(items: Any) -> list[Any]:
    """Those inlets or outlets that are assets, references or aliases. Others may stand there."""
    listed = items if isinstance(items, list | tuple | set) else [items]
    return [item for item in listed if hasattr(item, "pointer")]


def pointer_of(key: Any) -> AssetPointer:
    if isinstance(key, str):
        return ByUri(identity_of(key))
    if not hasattr(key, "pointer"):
        raise TypeError(
            f"Events are looked up by an asset, an alias, a reference or a URI, "
            f"not by {type(key).__name__}."
        )
    pointer: AssetPointer = key.pointer
    return pointer


def declared_pointer(key: Any, declared: Sequence[Any]) -> AssetPointer:
    """The pointer of the inlet or outlet that `key` means, or else the key's own."""
    own = pointer_of(key)
    if any(item.pointer == own for item in declared):
        return own
    name = key if isinstance(key, str) else getattr(key, "name", None)
    for item in declared:
        if isinstance(item, Asset):
            same = (isinstance(key, str) or isinstance(own, ByName)) and item.name == name
        elif isinstance(item, AssetAlias):
            same = isinstance(key, str) and item.name == name
        else:
            same = not isinstance(key, AssetAlias) and item.pointer == ByName(name or "")
        if same:
            return pointer_of(item)
    return own


class LookupByName:
    """The keyword forms of lookup that Airflow 3 gives every mapping of events."""

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def for_asset(self, *, name: str | None = None, uri: str | None = None) -> Any:
        if not (name or uri):
            raise ValueError("for_asset() needs a name or a uri.")
        return self[Asset.ref(uri=uri) if uri else Asset.ref(name=name or "")]

    def for_asset_alias(self, *, name: str) -> Any:
        return self[AssetAlias(name)]
