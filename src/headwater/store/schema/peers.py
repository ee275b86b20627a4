"""Links to other installations, and the events that crossed them."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Table, Text

from headwater.model.peers import Crossing, PeerLink
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required

peer_link = Table(
    "peer_link",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("direction", Text, primary_key=True),
    required("link", Encoded(PeerLink)),
)

peer_refusal = Table(
    "peer_refusal",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("direction", Text, primary_key=True),
    Column("uri", Prose, primary_key=True),
    Column("origin", Text, primary_key=True),
    required("crossing", Encoded(Crossing)),
    required("at", Moment),
    required("reason", Prose),
    required("retry", Boolean),
)

# Of events that began in another system. `peer` is set if one of our watchers fetched it.
event_origin = Table(
    "event_origin",
    metadata,
    Column("event_id", Id, ForeignKey("asset_event.id", ondelete="CASCADE"), primary_key=True),
    required("asset_id", Id),
    required("origin", Text),
    Column("peer", Text),
    Index("event_origin_once", "asset_id", "origin", unique=True),
)
