"""Assets' policies, kept as each file declares them so that a file can take its own back."""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa
from msgspec.structs import replace

from headwater.model.options import AssetPolicy
from headwater.rules.alerts import label_of
from headwater.rules.policies import merged
from headwater.store.database import Transaction, in_batches
from headwater.store.prepared import Prepared
from headwater.store.schema import asset_policy

_C = asset_policy.c
_OF_FILE = Prepared(sa.select(_C.uri).where(_C.file == sa.bindparam("file")))
_ALL = sa.select(_C.uri, _C.policy).order_by(_C.uri, _C.file)
_OF_ASSET = Prepared(_ALL.where(_C.uri == sa.bindparam("uri")))


def declared_by(tx: Transaction, file: str) -> set[str]:
    return {row[0] for row in tx.execute(_OF_FILE, {"file": file})}


def declare_policy(tx: Transaction, uri: str, file: str, policy: AssetPolicy) -> None:
    """Its alert URLs are encrypted, and whoever reads the policy gets their labels."""
    sealed = {label_of(url): tx.cipher.seal(url) for url in policy.alerts or ()}
    shown = replace(policy, alerts=tuple(sealed)) if sealed else policy
    tx.upsert(asset_policy, {"uri": uri, "file": file, "policy": shown, "sealed_urls": sealed})


def withdraw_policy(tx: Transaction, uri: str, file: str) -> None:
    tx.execute(asset_policy.delete().where(_C.uri == uri, _C.file == file))


def get_policy(tx: Transaction, uri: str) -> AssetPolicy:
    """Merged over all files; empty if none declares one."""
    return merged([row[1] for row in tx.execute(_OF_ASSET, {"uri": uri})])


def list_policies(tx: Transaction, uris: Collection[str] | None = None) -> dict[str, AssetPolicy]:
    """By URI, of the assets that have one."""
    queries = [_ALL] if uris is None else [_ALL.where(_C.uri.in_(b)) for b in in_batches([*uris])]
    found: dict[str, list[AssetPolicy]] = defaultdict(list)
    for query in queries:
        for uri, policy in tx.execute(query):
            found[uri].append(policy)
    return {uri: merged(policies) for uri, policies in found.items()}


def sealed_urls(tx: Transaction, uri: str) -> dict[str, str]:
    """By label."""
    rows = tx.execute(sa.select(_C.sealed_urls).where(_C.uri == uri)).scalars()
    return {label: sealed for row in rows for label, sealed in row.items()}
