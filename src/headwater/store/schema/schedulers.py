"""Who leads, who stands by, and what the leader must hear of or clear away."""

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Float, Integer, Table, Text

from headwater.model.installation import ProjectFacts
from headwater.model.metrics import Tally
from headwater.store.columns import Encoded, Id, Moment
from headwater.store.schema.base import metadata, required, serial_id

lease = Table(
    "lease",
    metadata,
    Column("name", Text, primary_key=True),
    required("holder", Text),
    required("hostname", Text),
    required("pid", Integer),
    required("heartbeat_at", Moment),
    required("ready", Boolean),
    required("bell", Text),
    required("parallelism", Integer),
    required("tally", Encoded(Tally)),
    required("stopping", Boolean),
)

# One row for each scheduler that leads or stands by. `beat_at` is by the database's clock.
scheduler = Table(
    "scheduler",
    metadata,
    Column("id", Text, primary_key=True),
    required("hostname", Text),
    required("pid", Integer),
    required("sessions", Text),
    required("loaded", Boolean),
    required("beats", sa.BigInteger),
    required("beat_at", Moment),
    required("takeover_seconds", Float),
)

installation = Table(
    "installation",
    metadata,
    Column("name", Text, primary_key=True),
    Column("project", Encoded(ProjectFacts)),
    Column("sealed_witness", Text),
)

nudge = Table(
    "nudge",
    metadata,
    serial_id(),
    Column("dag_id", Text),
    Column("dag_run_id", Id),
    Column("event_id", Id),
    Column("variable", Text),
    Column("connection", Text),
)

# A process that may still be alive. The row outlives a clear, until the process is seen to end.
process = Table(
    "process",
    metadata,
    Column("hostname", Text, primary_key=True),
    Column("pid", Integer, primary_key=True, autoincrement=False),
    Column("started", sa.Double, primary_key=True),
)
