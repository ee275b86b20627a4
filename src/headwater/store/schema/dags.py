"""DAG files, the versions of their DAGs, and each DAG's present state."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Table, Text

from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.findings import Finding, LoadError
from headwater.model.loading import Basis
from headwater.model.timetables import Tick
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

dag_file = Table(
    "dag_file",
    metadata,
    Column("file", Text, primary_key=True),
    required("errors", Encoded(tuple[LoadError, ...])),
    required("findings", Encoded(tuple[Finding, ...])),
    required("loaded_at", Moment),
    Column("basis", Encoded(Basis)),
    Column("secrets_digest", Text),
)

dag_source = Table(
    "dag_source",
    metadata,
    Column("digest", Text, primary_key=True),
    required("text", Prose),
)

dag_version = Table(
    "dag_version",
    metadata,
    serial_id(),
    required("dag_id", Text),
    required("digest", Text),
    required("definition", Encoded(DagDefinition)),
    required("source_digest", Text, ForeignKey("dag_source.digest")),
    required("created_at", Moment),
    Index("dag_version_digest", "dag_id", "digest", unique=True),
)

dag = Table(
    "dag",
    metadata,
    Column("dag_id", Text, primary_key=True),
    required("file", Text),
    required("version_id", Id, ForeignKey("dag_version.id")),
    required("is_paused", Boolean),
    required("status", Text),
    Column("status_since", Moment),
    required("dialect", Text),
    required("schedule", Encoded(Schedule)),
    Column("last_tick", Encoded(Tick)),
    Column("next_tick", Encoded(Tick)),
    Column("clock_error", Prose),
    Column("round_ends", Moment),
    Column("unpaused_at", Moment),
)
