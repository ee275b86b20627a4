"""What loading a file can say about it."""

from headwater.model.base import Record


class Finding(Record, frozen=True):
    """Something that loads, but may not do what its author expects."""

    code: str
    message: str
    fix: str = ""
    file: str | None = None
    line: int | None = None
    dag_id: str | None = None


class LoadError(Record, frozen=True):
    """Why a file, or one DAG in it, did not load."""

    file: str
    message: str
    line: int | None = None
    traceback: str = ""
    dag_id: str | None = None
