"""Assets with the DAGs around them, and making one on request."""

from collections import defaultdict
from datetime import datetime

from headwater.model.assets import AssetPointer, ByAlias, ByName, ByUri
from headwater.model.base import Record
from headwater.model.errors import InvalidError
from headwater.model.events import StoredAsset
from headwater.model.freshness import Freshness
from headwater.model.runs import DagStatus
from headwater.store import assets, dags, freshness, listings
from headwater.store.assets import Link
from headwater.store.database import Transaction


class AssetSummary(Record, frozen=True):
    asset: StoredAsset
    links: list[Link]
    aliases: list[str]
    last_event_at: datetime | None
    freshness: Freshness | None = None


def summarise_assets(tx: Transaction) -> list[AssetSummary]:
    """By name. An asset has the links of every alias that has stood for it."""
    removed = {dag.dag_id for dag in dags.list_dags(tx) if dag.status is DagStatus.REMOVED}
    links: defaultdict[AssetPointer, list[Link]] = defaultdict(list)
    for link in assets.list_links(tx):
        if link.dag_id not in removed:
            links[link.pointer].append(link)
    aliases: defaultdict[int, list[str]] = defaultdict(list)
    for alias, members in list_aliases(tx).items():
        for member in members:
            aliases[member.id].append(alias)
    times = listings.last_event_times(tx)
    states = freshness.list_freshness(tx)

    def summary(asset: StoredAsset) -> AssetSummary:
        names = aliases[asset.id]
        pointers: list[AssetPointer] = [ByUri(asset.uri), ByName(asset.name), *map(ByAlias, names)]
        own = [link for pointer in pointers for link in links[pointer]]
        return AssetSummary(asset, own, names, times.get(asset.id), states.get(asset.uri))

    return [summary(each) for each in sorted(assets.list_assets(tx), key=lambda each: each.name)]


def list_aliases(tx: Transaction) -> dict[str, list[StoredAsset]]:
    """Each alias that a DAG names, with the assets that it has stood for."""
    named = {link.pointer for link in assets.list_links(tx) if isinstance(link.pointer, ByAlias)}
    return {each.value: assets.find_assets(tx, each) for each in sorted(named, key=str)}


def only_producer(tx: Transaction, asset: StoredAsset) -> str:
    """The id of the one DAG that has the asset as an outlet."""
    links = assets.list_links(tx, [ByUri(asset.uri), ByName(asset.name)])
    producers = sorted({link.dag_id for link in links if link.role == "outlet"})
    if not producers:
        raise InvalidError(
            f"No DAG has asset {asset.name!r} as an outlet. "
            "To say that it was updated, use `headwater events post`."
        )
    if len(producers) > 1:
        raise InvalidError(
            f"Several DAGs make asset {asset.name!r}: {', '.join(producers)}. "
            "Start the one that you mean with `headwater dags trigger`."
        )
    return producers[0]
