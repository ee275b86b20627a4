"""Workers, and the attempts in their hands."""

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Index, Integer, Table, Text

from headwater.model.remote import News, Order, Presence, Verdict
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

# An attempt in the workers' hands. Like a process's, the row outlives a clear until it has ended.
assignment = Table(
    "assignment",
    metadata,
    Column("task_instance_id", Id, primary_key=True, autoincrement=False),
    required("attempt", Integer),
    required("dag_run_id", Id),
    required("queue", Text),
    required("terms", Encoded(Order)),
    Column("token_digest", Text),
    Column("worker", Prose),
    Column("worker_id", Prose),
    Column("log", Text),
    required("beats", sa.BigInteger),
    required("last_question", sa.BigInteger),
    Column("last_answer", Text),
    required("reported", Boolean),
    Column("verdict", Encoded(Verdict)),
    Index("assignment_token", "token_digest", unique=True),
)

# What servers have accepted from workers, until the scheduler takes it in.
assignment_news = Table(
    "assignment_news",
    metadata,
    serial_id(),
    required("task_instance_id", Id),
    required("attempt", Integer),
    required("news", Encoded(News)),
    sqlite_autoincrement=True,
)

worker = Table(
    "worker",
    metadata,
    Column("id", Prose, primary_key=True),
    required("presence", Encoded(Presence)),
    required("seen_at", Moment),
)

broker = Table(
    "broker",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("label", Text),
    Column("trouble", Prose),
)

server_pulse = Table(
    "server_pulse",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("pulses", sa.BigInteger),
)
