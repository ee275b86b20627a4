"""What schedulers, servers and workers say to each other about attempts on other machines."""

from datetime import datetime, timedelta

import msgspec

from headwater.model.base import Record, Variant
from headwater.model.errors import HeadwaterError
from headwater.model.jobs import RunTask, TaskReport
from headwater.model.queries import AnyQuery, Query
from headwater.model.runs import TaskInstance

WORKER_PATH = "/api/worker"
DECLINED = "A worker declined it. "
"""How an instance's reason begins, if it does."""
PRESENCE = timedelta(seconds=5)
"""How often a worker tells the broker that it is there."""


class GoneError(HeadwaterError):
    """The token opens nothing: its attempt has ended, was called off or is another worker's."""


class Order(Record, frozen=True):
    """What the scheduler decided about an attempt, for the server that hands it over."""

    file: str
    pinned: bool = False
    """It runs from the stored text of its run's version."""
    has_checks: bool = False
    only_checks: bool = False
    time_limit: timedelta | None = None
    beat_seconds: float = 2.0
    expected: dict[str, int] = {}  # noqa: RUF012
    """By file, how many tasks its end is likely to set off."""
    secrets_mark: str = ""
    """It differs once any Variable or Connection has changed."""
    shares_process: bool = False


class Assignment(Record, frozen=True):
    """An attempt that is in the workers' hands. An instance has at most one."""

    instance_id: int
    attempt: int
    dag_run_id: int
    queue: str
    order: Order
    worker: str | None = None
    """None until it is claimed, which is when it starts."""
    worker_id: str | None = None
    reported: bool = False


class Brief(Record, frozen=True):
    """What a worker must know to get a process ready."""

    order: Order
    title: str
    source: str | None = None
    """The text to run, if the order is pinned."""
    source_digest: str = ""
    """Else, that of the text which the scheduler loaded."""


class Verdict(Record, frozen=True):
    instance: TaskInstance | None = None
    """As its report left it; None if it was fenced out."""


class Answer(Record, frozen=True):
    value: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    error_class: str = ""


# A worker's calls. Each may be repeated. The first three take the token from the broker.


class Inspect(Query[Brief], frozen=True):
    pass


class Decline(Query[None], frozen=True):
    """The worker cannot run it. No user code has."""

    reason: str


class Claim(Query[RunTask], frozen=True):
    """Start the attempt. The job's `log_path` is the log's name in the store."""

    worker: str
    token: str
    """Made by the worker. From now on it alone opens the attempt."""
    worker_id: str = ""


class Ask(Query[Answer], frozen=True):
    question: AnyQuery
    number: int | None = None
    """It rises with each question of the task's own. An import's has none."""


class Report(Query[Verdict | None], frozen=True):
    report: TaskReport


class GetVerdict(Query[Verdict | None], frozen=True):
    """None until a scheduler has taken the report in."""


class AppendLog(Query[None], frozen=True):
    offset: int
    data: bytes


class End(Query[None], frozen=True):
    """The attempt's processes are gone. The reason counts only if it has not reported."""

    reason: str


class Beat(Query[list[bool]], frozen=True):
    """These attempts are alive. The answer says of each whether it may go on."""

    tokens: tuple[str, ...]


Call = Inspect | Decline | Claim | Ask | Report | GetVerdict | AppendLog | End | Beat


class Claimed(Variant, frozen=True):
    worker: str
    instance: TaskInstance


class Reported(Variant, frozen=True):
    report: TaskReport
    has_deferral: bool = False
    """It may hold secrets, so it is already with the other deferrals, encrypted."""
    is_stand_in: bool = False
    """For a report that could not be stored."""


News = Claimed | Reported | Decline | End
"""What a server leaves for the scheduler."""


class Presence(Record, frozen=True):
    """A worker's word on itself. It comes through the broker, and so proves that tasks can too."""

    id: str
    name: str
    queues: tuple[str, ...]
    concurrency: int
    pid: int = 0
    stopping: bool = False
    stopped: bool = False
    trouble: str | None = None


class Worker(Record, frozen=True):
    presence: Presence
    seen_at: datetime

    def is_live(self, now: datetime) -> bool:
        return not self.presence.stopped and now - self.seen_at < 4 * PRESENCE

    def serves(self, queue: str, now: datetime) -> bool:
        return queue in self.presence.queues and not self.presence.stopping and self.is_live(now)


class Survey(Record, frozen=True):
    """One look at the broker."""

    depths: dict[str, int] = {}  # noqa: RUF012
    """By queue, the messages that no worker has taken."""
    presences: tuple[Presence, ...] = ()
    trouble: str | None = None


class BrokerState(Record, frozen=True):
    label: str
    trouble: str | None = None


class WorkerStatus(Record, frozen=True):
    name: str
    status: str
    """`live`, `stopping`, `stopped`, or `silent` if it has gone without a word."""
    queues: tuple[str, ...]
    running: int
    concurrency: int
    pid: int
    last_seen: datetime
    trouble: str | None


class Fleet(Record, frozen=True):
    broker: BrokerState | None = None
    """None if the scheduler runs its tasks itself."""
    workers: tuple[WorkerStatus, ...] = ()
    unclaimed: dict[str, int] = {}  # noqa: RUF012
    """By queue, the attempts that wait for a worker to start them."""

    @property
    def counts(self) -> dict[str, int]:
        statuses = [each.status for each in self.workers]
        return {name: statuses.count(name) for name in ("live", "stopping", "stopped", "silent")}
