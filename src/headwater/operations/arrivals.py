"""Recording what a watcher brings from a peer."""

from datetime import datetime

from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_URI_CHARS
from headwater.model.peers import Crossing, PeerLink, Refusal
from headwater.operations.events import post_event
from headwater.rules.crossings import extra_with_trail
from headwater.rules.payloads import check_text
from headwater.store import assets, peers
from headwater.store.database import Transaction


def take_in(tx: Transaction, link: PeerLink, crossing: Crossing, now: datetime) -> None:
    """Record it unless it has been here before, or else keep it with the reason why not.

    An asset that no file declares is made, as its events may only be passing through.
    """
    try:
        check_text(crossing.uri, "The URI", MAX_URI_CHARS)
        found = assets.find_assets(tx, ByUri(crossing.uri))
        declared = AssetDefinition(crossing.uri, crossing.uri)
        post_event(
            tx,
            found[0] if found else assets.declare_asset(tx, declared, now),
            extra_with_trail(crossing),
            now,
            crossing.partition_key,
            data_date=crossing.data_date,
            version=crossing.version,
            peer=link.peer.name,
        )
    except InvalidError as error:
        peers.keep_refusal(tx, Refusal(link.peer.name, link.direction, crossing, now, str(error)))
    else:
        peers.forget_refusal(tx, link, crossing)
