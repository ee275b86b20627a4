"""What a monitor is told."""

from datetime import datetime

from headwater.model.base import Record
from headwater.model.freshness import Freshness
from headwater.model.remote import Fleet

HAND_OFF_BOUNDS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Tally(Record, frozen=True):
    """What one scheduler has done since it began. It is stored with each heartbeat."""

    hand_offs: tuple[int, ...] = (0,) * (len(HAND_OFF_BOUNDS_SECONDS) + 1)
    """How many fell up to each bound and above the one before; then how many above the last."""
    hand_off_seconds: float = 0.0
    runs_by_state: dict[str, int] = {}  # noqa: RUF012
    attempts_by_state: dict[str, int] = {}  # noqa: RUF012


class SchedulerStatus(Record, frozen=True):
    hostname: str
    pid: int
    leads: bool
    is_loaded: bool
    silence_seconds: float
    """Since its last beat."""
    is_live: bool

    @property
    def role(self) -> str:
        return "leader" if self.leads else "standby"

    @property
    def account(self) -> str:
        who = f"process {self.pid} on {self.hostname}"
        if not self.is_live:
            return f"{who} led, and has been silent for {self.silence_seconds:,.0f} s"
        loading = "" if self.is_loaded else " (loading its DAG files)"
        return f"{who} {'leads' if self.leads else 'stands by'}{loading}"


class Backlog(Record, frozen=True):
    """The deliveries that are pending for one DAG."""

    dag_id: str
    count: int
    oldest: datetime | None


class PoolLoad(Record, frozen=True):
    name: str
    slots: int
    used: int


class Metrics(Record, frozen=True):
    at: datetime
    is_healthy: bool
    tally: Tally
    parallelism: int
    events: int
    backlogs: tuple[Backlog, ...]
    freshness: dict[str, Freshness]
    pools: tuple[PoolLoad, ...]
    runs_by_state: dict[str, int]
    tasks_by_state: dict[str, int]
    dags_by_status: dict[str, int]
    broken_files: int
    schedulers: tuple[SchedulerStatus, ...] = ()
    fleet: Fleet = Fleet()
