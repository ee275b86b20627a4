"""Variables, Connections and pools."""

from sqlalchemy import Boolean, Column, Integer, Table, Text

from headwater.store.columns import Prose
from headwater.store.schema.base import metadata, required

variable = Table(
    "variable",
    metadata,
    Column("key", Text, primary_key=True),
    required("sealed", Text),
    Column("description", Prose),
)

connection = Table(
    "connection",
    metadata,
    Column("conn_id", Text, primary_key=True),
    required("sealed", Text),
)

slot_pool = Table(
    "slot_pool",
    metadata,
    Column("pool", Text, primary_key=True),
    required("slots", Integer),
    required("description", Prose),
    required("include_deferred", Boolean),
)
