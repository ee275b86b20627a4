"""Variables and Connections, in the clear."""

from headwater.model.base import Record


class Variable(Record, frozen=True):
    key: str
    value: str
    description: str | None = None


class Connection(Record, frozen=True):
    conn_id: str
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = None
    port: int | None = None
    extra: str | None = None
    """JSON text."""
