"""A DAG as plain data: all that the scheduler knows of it, with its dialect resolved."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from headwater.model.assets import AssetDefinition, AssetPointer, Condition
from headwater.model.base import Record, Variant
from headwater.model.dialects import DialectChoice
from headwater.model.habits import Habit
from headwater.model.options import Gathering
from headwater.model.partitions import Partitioning
from headwater.model.states import TriggerRule
from headwater.model.timetables import Timetable
from headwater.model.waits import DagWait

DEFAULT_POOL = "default_pool"


class FixedWidth(Variant, frozen=True):
    count: int


class ResultWidth(Variant, frozen=True):
    """The length of a task's return value; of a mapped task, how many instances returned one."""

    task_id: str


class ZipWidth(Variant, frozen=True):
    parts: tuple["Width", ...]
    longest: bool = False


class SumWidth(Variant, frozen=True):
    parts: tuple["Width", ...]


class ProductWidth(Variant, frozen=True):
    parts: tuple["Width", ...]


Width = FixedWidth | ResultWidth | ZipWidth | SumWidth | ProductWidth
"""How many instances a mapped task or group has."""


class Retries(Record, frozen=True):
    count: int = 0
    delay: timedelta = timedelta(minutes=5)
    backoff: float = 0.0
    """What each further delay is multiplied by; 0 keeps the delay constant."""
    max_delay: timedelta | None = None


class TaskLink(Record, frozen=True):
    """A task in another DAG that a recursive clear of this task also clears."""

    dag_id: str
    task_id: str
    recursion_depth: int = 10


class SensorLink(Variant, frozen=True):
    """What an `ExternalTaskSensor` waits for, as far as that is known without running it."""

    wait: DagWait
    """Without its dates."""
    delta: timedelta | None = timedelta()
    """None if a function gives the dates."""
    timeout: timedelta = timedelta(days=7)
    soft_fail: bool = False


class TriggerLink(Variant, frozen=True):
    dag_id: str
    waits: bool = False


class TaskDefinition(Record, frozen=True):
    task_id: str
    operator: str = ""
    upstream: tuple[str, ...] = ()
    group_id: str | None = None
    """The innermost group."""
    trigger_rule: TriggerRule = TriggerRule.ALL_SUCCESS
    width: Width | None = None
    """Set if the task itself is mapped; a mapped group carries its own."""
    inlets: tuple[AssetPointer, ...] = ()
    outlets: tuple[AssetPointer, ...] = ()
    inert: bool = False
    """It does nothing and has no callbacks, so it succeeds without a process."""
    retries: Retries = Retries()
    execution_timeout: timedelta | None = None
    depends_on_past: bool = False
    ignore_first_depends_on_past: bool = True
    wait_for_downstream: bool = False
    start_date: datetime | None = None
    end_date: datetime | None = None
    is_setup: bool = False
    is_teardown: bool = False
    on_failure_fail_dagrun: bool = False
    pool: str = DEFAULT_POOL
    pool_slots: int = 1
    priority: int = 1
    """The weight after its weight rule is applied."""
    urgency: int = 1
    """The largest weight in its priority. Unlike the sum, it does not grow with the DAG."""
    queue: str = "default"
    max_active_per_dag: int | None = None
    max_active_per_run: int | None = None
    reports_failure: bool = False
    """It has a failure or retry callback or e-mail, owed even if its process is lost."""
    marks: TaskLink | None = None
    linked_dag_id: str | None = None
    """The DAG that it waits for or triggers, if that is not templated."""
    link: SensorLink | TriggerLink | None = None
    habits: tuple[Habit, ...] = ()
    is_result: bool = False
    """Its return value is the run's result."""
    owner: str = ""
    display_name: str | None = None
    doc: str | None = None
    line: int | None = None


class Loop(Record, frozen=True):
    max_iterations: int
    gate_task_id: str


class GroupDefinition(Record, frozen=True):
    group_id: str
    parent_id: str | None = None
    width: Width | None = None
    loop: Loop | None = None
    display_name: str | None = None
    doc: str | None = None
    colour: str | None = None
    text_colour: str | None = None


class EdgeLabel(Record, frozen=True):
    upstream: str
    downstream: str
    label: str


class Schedule(Record, frozen=True):
    """When runs are made. With neither a timetable nor a condition, only on request."""

    timetable: Timetable | None = None
    condition: Condition | None = None
    gated: bool = False
    """Asset-and-time: a tick waits for the condition, and events alone start nothing."""
    start_date: datetime | None = None
    end_date: datetime | None = None
    zone: str = "UTC"
    catchup_clock: bool = False
    catchup_events: bool = False
    """It is owed events from before it existed, and from while it was paused."""
    batch: bool = True
    """A run takes all pending events, not one."""
    partitioning: Partitioning | None = None
    dated: bool = False
    """Airflow 2's dating: asset and manual runs always have a logical date and an interval."""
    gathering: Gathering = Gathering()
    data_date_offset: timedelta = timedelta()


class DeadlineAnchor(StrEnum):
    QUEUED_AT = "queued_at"
    LOGICAL_DATE = "logical_date"
    FIXED = "fixed"
    AVERAGE_RUNTIME = "average_runtime"


class Deadline(Record, frozen=True):
    anchor: DeadlineAnchor
    interval: timedelta
    fixed: datetime | None = None
    max_runs: int = 10
    min_runs: int = 10
    name: str | None = None


class ParamDefinition(Record, frozen=True):
    name: str
    default: Any = None
    has_default: bool = True
    schema: dict[str, Any] = {}  # noqa: RUF012
    description: str | None = None


class DagDefinition(Record, frozen=True):
    dag_id: str
    file: str
    """Relative to the DAGs folder, with forward slashes."""
    tasks: tuple[TaskDefinition, ...] = ()
    """Every task comes after all of its upstream tasks."""
    groups: tuple[GroupDefinition, ...] = ()
    schedule: Schedule = Schedule()
    assets: tuple[AssetDefinition, ...] = ()
    """Every asset that the schedule, an inlet or an outlet declares."""
    dialect: DialectChoice = DialectChoice()
    params: tuple[ParamDefinition, ...] = ()
    max_active_runs: int = 16
    max_active_tasks: int = 16
    tasks_limited_per_run: bool = False
    """`max_active_tasks` counts within each run, not across the DAG."""
    max_consecutive_failed_runs: int = 0
    run_timeout: timedelta | None = None
    fail_fast: bool = False
    deadlines: tuple[Deadline, ...] = ()
    has_success_callback: bool = False
    has_failure_callback: bool = False
    paused_upon_creation: bool | None = None
    tags: tuple[str, ...] = ()
    edge_labels: tuple[EdgeLabel, ...] = ()
    owner_links: tuple[tuple[str, str], ...] = ()
    display_name: str | None = None
    description: str | None = None
    doc: str | None = None
    line: int | None = None
    native_templates: bool = False
