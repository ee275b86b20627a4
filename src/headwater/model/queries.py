"""What user code may ask of the store. Each query's type parameter is its answer."""

import functools
import typing
from datetime import date, datetime
from typing import Any, Generic, Literal, TypeVar

from headwater.model.assets import AssetPointer
from headwater.model.base import Record, Variant
from headwater.model.definitions import DagDefinition
from headwater.model.dialects import Dialect
from headwater.model.events import Event, StoredAsset
from headwater.model.options import AssetFunction
from headwater.model.runs import Dag, Run, TaskInstance
from headwater.model.secrets import Connection
from headwater.model.states import RunState
from headwater.model.timetables import Interval
from headwater.model.waits import DagWait, WaitVerdict

A = TypeVar("A")


class Query(Variant, Generic[A], frozen=True):
    pass


@functools.cache
def answer_type(query_class: type) -> Any:
    return typing.get_args(query_class.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class GetDialects(Query[dict[str, Dialect]], frozen=True):
    """The dialects stored for those of these DAGs that were loaded before."""

    dag_ids: tuple[str, ...]


class GetVariable(Query[str | None], frozen=True):
    key: str


class ListVariableKeys(Query[list[str]], frozen=True):
    prefix: str = ""


class SetVariable(Query[None], frozen=True):
    key: str
    value: str | None
    """None deletes it."""
    description: str | None = None


class GetConnection(Query[Connection | None], frozen=True):
    conn_id: str


class XCom(Record, frozen=True):
    run_id: str
    task_id: str
    key: str
    value: str
    """JSON text in the SDK's value encoding."""
    map_index: int = -1
    iteration: int = 0


class GetXComs(Query[list[XCom]], frozen=True):
    """Newest run first, then by iteration and map index. None matches any."""

    dag_id: str
    run_id: str
    task_ids: tuple[str, ...] | None = None
    key: str | None = None
    map_indexes: tuple[int, ...] | None = None
    iteration: int | None = None
    prior_to: datetime | None = None
    """If `run_id` has no match, look in the latest run up to this `order_date` that has one."""


class CountXComs(Query[int], frozen=True):
    """Within `of.run_id`."""

    of: GetXComs


class GetNthXCom(Query[XCom | None], frozen=True):
    """Within `of.run_id`. Each instance of a wide mapping needs only its own item."""

    of: GetXComs
    position: int


class SetXCom(Query[bool], frozen=True):
    """For a try that has ended. False, and nothing stored, if it has not or was cleared since."""

    task_instance_id: int
    try_number: int
    key: str
    value: str


class GetAssets(Query[list[StoredAsset]], frozen=True):
    """At most one asset, or all that an alias has stood for."""

    pointer: AssetPointer


class AssetChecks(Record, frozen=True):
    asset: StoredAsset
    checks: tuple[AssetFunction, ...]


class GetChecks(Query[AssetChecks | None], frozen=True):
    """The check functions that any file has put on an asset; None if the asset is not known."""

    pointer: AssetPointer


class GetEvents(Query[list[Event]], frozen=True):
    pointer: AssetPointer
    after: datetime | None = None
    before: datetime | None = None
    ascending: bool = True
    limit: int | None = None
    partition_key: str | None = None


class GetTriggeringEvents(Query[list[Event]], frozen=True):
    dag_run_id: int


class KnownDag(Record, frozen=True):
    dag: Dag
    definition: DagDefinition


class GetDag(Query[KnownDag | None], frozen=True):
    dag_id: str


class GetRuns(Query[list[Run]], frozen=True):
    """By `order_date`, newest first unless `ascending`. None matches any."""

    dag_id: str
    run_ids: tuple[str, ...] | None = None
    logical_dates: tuple[datetime, ...] | None = None
    states: tuple[RunState, ...] | None = None
    before: datetime | None = None
    after: datetime | None = None
    ascending: bool = False
    limit: int | None = None


class GetTaskInstances(Query[list[TaskInstance]], frozen=True):
    dag_run_id: int
    task_ids: tuple[str, ...] | None = None


class JudgeWait(Query[WaitVerdict], frozen=True):
    wait: DagWait


class Triggered(Record, frozen=True):
    outcome: Literal["created", "reset", "exists"]
    run: Run


class TriggerRun(Query[Triggered], frozen=True):
    dag_id: str
    run_id: str | None = None
    logical_date: datetime | None = None
    run_after: datetime | None = None
    conf: dict[str, Any] = {}  # noqa: RUF012
    reset: bool = False
    """Clear the run if it exists."""
    by_operator: bool = False
    """Its type is `operator_triggered`, not `manual`."""
    data_dates: tuple[date, ...] = ()
    """By default its logical date's day."""
    partition_key: str | None = None
    parent: tuple[int, str] | None = None
    """The id of the run, and the task, that asked. The scheduler fills it in."""
    interval: Interval | None = None
    """By default, what the timetable gives."""


class StateScope(Record, frozen=True):
    """Whose state: a task instance's or an asset's."""

    task_instance_id: int | None = None
    asset: AssetPointer | None = None


class GetState(Query[str | None], frozen=True):
    scope: StateScope
    key: str


class SetState(Query[None], frozen=True):
    scope: StateScope
    key: str
    value: str
    expires_at: datetime | None = None


class DeleteState(Query[None], frozen=True):
    scope: StateScope
    key: str | None
    """None deletes every key."""


AnyQuery = (
    GetDialects
    | GetVariable
    | ListVariableKeys
    | SetVariable
    | GetConnection
    | GetXComs
    | CountXComs
    | GetNthXCom
    | SetXCom
    | GetAssets
    | GetChecks
    | GetEvents
    | GetTriggeringEvents
    | GetDag
    | GetRuns
    | GetTaskInstances
    | JudgeWait
    | TriggerRun
    | GetState
    | SetState
    | DeleteState
)
