"""The logs that were sent to the store."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table, Text

from headwater.store.columns import Encoded, Moment
from headwater.store.schema.base import metadata, required

# `name` is the log's path under a home's `logs`. `sources` says how much of each file has come.
log = Table(
    "log",
    metadata,
    Column("name", Text, primary_key=True),
    required("size", sa.BigInteger),
    required("sources", Encoded(dict[str, int])),
    required("written_at", Moment),
)

log_piece = Table(
    "log_piece",
    metadata,
    Column("name", Text, ForeignKey("log.name", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    required("source", Text),
    required("source_offset", sa.BigInteger),
    required("data", sa.LargeBinary),
)
