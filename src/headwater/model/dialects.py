"""The generations of Airflow whose meaning a DAG file can have."""

from enum import StrEnum

from headwater.model.base import Record


class Dialect(StrEnum):
    V2 = "2"
    V3_3 = "3.3"
    V3_4 = "3.4"


class DialectChoice(Record, frozen=True):
    """A DAG's dialect, and how it came by it."""

    dialect: Dialect = Dialect.V3_4
    evidence: str = ""
    pinned: bool = False
    """Set by `airflow_version`, not guessed."""
