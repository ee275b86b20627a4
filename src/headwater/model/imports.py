"""What is read from an Airflow when its DAGs move here, and what became of it."""

from datetime import datetime
from enum import StrEnum

from headwater.model.base import Record
from headwater.model.peers import Crossing
from headwater.model.runs import Pool, Run, TaskInstance

RunName = tuple[str, str]
"""A DAG id and a run id."""


class Wanted(Record, frozen=True):
    """How far back a DAG's runs must be read, besides the most recent."""

    has_clock: bool = False
    """To its last scheduled run."""
    since: datetime | None = None
    """To the oldest run or event that is unsettled here, and may have been settled there."""


class TheirEvent(Record, frozen=True):
    crossing: Crossing
    timestamp: datetime
    source: RunName | None = None
    source_task_id: str | None = None
    source_map_index: int = -1


class TheirRun(Record, frozen=True):
    run: Run
    """With no id and no version."""
    instances: tuple[TaskInstance, ...] = ()
    events: tuple[TheirEvent, ...] = ()
    """Those that started it."""


class TheirDag(Record, frozen=True):
    dag_id: str
    paused: bool
    runs: tuple[TheirRun, ...] = ()
    """Oldest first."""
    queued: tuple[TheirEvent, ...] = ()


class Snapshot(Record, frozen=True):
    version: str
    is_scheduling: bool
    dag_ids: frozenset[str]
    """Of all its DAGs, read or not."""
    dags: tuple[TheirDag, ...]
    pools: tuple[Pool, ...]
    sources: dict[RunName, TheirRun]
    """The runs that the events came from, and theirs in turn, without task instances."""


class Handover(StrEnum):
    UNPAUSED = "unpaused"
    PAUSED = "paused"
    HELD = "held"
    """Paused here, as Airflow still schedules it."""
    KEPT = "kept"
    """It has been in service here, so its pause state is no longer Airflow's to set."""


class DagImport(Record, frozen=True):
    dag_id: str
    paused: bool
    handover: Handover
    runs: int
    """New copies, and earlier ones that have changed there."""
    task_instances: int
    queued_events: int
    resumes_after: datetime | None
    unfinished: tuple[str, ...]
    """The ids of runs that are still going there."""
    notes: tuple[str, ...]


class ImportReport(Record, frozen=True):
    airflow_version: str
    dags: tuple[DagImport, ...]
    pools: tuple[str, ...]
    unknown_dags: tuple[str, ...]
    notes: tuple[str, ...]
