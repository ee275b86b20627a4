"""For editors and type checkers. At run time these come from `headwater.sdk.homes`."""

from headwater.runner.dagbag import DagBag
from headwater.sdk.asset_decorator import asset
from headwater.sdk.assets import (
    Asset,
    AssetAccessControl,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetWatcher,
)
from headwater.sdk.configuration import conf
from headwater.sdk.connections import Connection
from headwater.sdk.context import Context, get_current_context, get_parsing_context
from headwater.sdk.dag import DAG, dag
from headwater.sdk.dag_run import DagRun
from headwater.sdk.deadlines import (
    AsyncCallback,
    BaseDeadlineReference,
    DeadlineAlert,
    DeadlineReference,
    SyncCallback,
    deadline_reference,
)
from headwater.sdk.decorators.base import DecoratedOperator
from headwater.sdk.decorators.standard import BashDecoratedOperator, DecoratedSensorOperator
from headwater.sdk.decorators.task import PythonDecoratedOperator, result, setup, task, teardown
from headwater.sdk.decorators.task_group import task_group
from headwater.sdk.edges import EdgeModifier, Label
from headwater.sdk.enums import DagRunState, TaskInstanceState, TriggerRule, WeightRule
from headwater.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from headwater.sdk.groups import TaskGroup
from headwater.sdk.hooks.base import BaseHook
from headwater.sdk.links import BaseOperatorLink
from headwater.sdk.loops import LoopDecision
from headwater.sdk.mapping import MappedOperator
from headwater.sdk.metadata import Metadata, file_version
from headwater.sdk.notifiers import BaseNotifier
from headwater.sdk.operator import BaseAsyncOperator, BaseOperator
from headwater.sdk.operators.bash import BashOperator
from headwater.sdk.operators.branch import BaseBranchOperator, BranchMixIn, SkipMixin
from headwater.sdk.operators.datetime import BranchDateTimeOperator
from headwater.sdk.operators.email import EmailOperator
from headwater.sdk.operators.empty import EmptyOperator
from headwater.sdk.operators.isolated import (
    BranchExternalPythonOperator,
    BranchPythonVirtualenvOperator,
    ExternalPythonOperator,
    PythonVirtualenvOperator,
)
from headwater.sdk.operators.latest_only import LatestOnlyOperator
from headwater.sdk.operators.python import (
    BranchPythonOperator,
    PythonOperator,
    ShortCircuitOperator,
)
from headwater.sdk.operators.smooth import SmoothOperator
from headwater.sdk.operators.trigger_dagrun import TriggerDagRunOperator
from headwater.sdk.operators.weekday import BranchDayOfWeekOperator
from headwater.sdk.params import Param, ParamsDict
from headwater.sdk.partitions import (
    AllowedKeyMapper,
    ChainMapper,
    DayWindow,
    FanOutMapper,
    FixedKeyMapper,
    HourWindow,
    IdentityMapper,
    MinimumCount,
    MonthWindow,
    PartitionMapper,
    PartitionSatisfaction,
    ProductMapper,
    QuarterWindow,
    RollupMapper,
    SegmentWindow,
    StartOfDayMapper,
    StartOfHourMapper,
    StartOfMonthMapper,
    StartOfQuarterMapper,
    StartOfWeekMapper,
    StartOfYearMapper,
    WaitForAll,
    WaitPolicy,
    WeekWindow,
    Window,
    YearWindow,
)
from headwater.sdk.resumable import ResumableJobMixin
from headwater.sdk.retry_policies import (
    ChainRetryPolicy,
    ExceptionRetryPolicy,
    RetryAction,
    RetryDecision,
    RetryPolicy,
    RetryRule,
)
from headwater.sdk.sensors.asset import AssetEventSensor
from headwater.sdk.sensors.base import BaseSensorOperator, PokeReturnValue
from headwater.sdk.sensors.bash import BashSensor
from headwater.sdk.sensors.external_task import ExternalTaskSensor
from headwater.sdk.sensors.filesystem import FileSensor
from headwater.sdk.sensors.python import PythonSensor
from headwater.sdk.sensors.temporal import DateTimeSensor, TimeDeltaSensor, TimeSensor, WaitSensor
from headwater.sdk.sensors.weekday import DayOfWeekSensor
from headwater.sdk.state_stores import NEVER_EXPIRE
from headwater.sdk.storage import ObjectStoragePath
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.templating import literal
from headwater.sdk.timetables.assets import (
    AssetAndTimeSchedule,
    AssetOrTimeSchedule,
    AssetTriggeredTimetable,
    PartitionedAssetTimetable,
)
from headwater.sdk.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from headwater.sdk.timetables.repeating import (
    CronDataIntervalTimetable,
    CronPartitionTimetable,
    CronTriggerTimetable,
    DeltaDataIntervalTimetable,
    DeltaTriggerTimetable,
    MultipleCronTriggerTimetable,
)
from headwater.sdk.timetables.simple import EventsTimetable, PartitionedAtRuntime
from headwater.sdk.triggers.base import BaseEventTrigger, BaseTrigger, TriggerEvent
from headwater.sdk.triggers.external_task import DagStateTrigger, TaskStateTrigger, WorkflowTrigger
from headwater.sdk.triggers.file import DirectoryFileDeleteTrigger, FileDeleteTrigger, FileTrigger
from headwater.sdk.triggers.temporal import DateTimeTrigger, TimeDeltaTrigger
from headwater.sdk.triggers.testing import FailureTrigger, SuccessTrigger
from headwater.sdk.variables import Variable
from headwater.sdk.when import When
from headwater.sdk.wiring import chain, chain_linear, cross_downstream
from headwater.sdk.xcom_arg import XComArg

Dataset = Asset
DatasetAlias = AssetAlias
__version__: str

__all__ = [
    "DAG",
    "NEVER_EXPIRE",
    "AirflowException",
    "AirflowFailException",
    "AirflowSkipException",
    "AllowedKeyMapper",
    "Asset",
    "AssetAccessControl",
    "AssetAlias",
    "AssetAll",
    "AssetAndTimeSchedule",
    "AssetAny",
    "AssetEventSensor",
    "AssetOrTimeSchedule",
    "AssetTriggeredTimetable",
    "AssetWatcher",
    "AsyncCallback",
    "BaseAsyncOperator",
    "BaseBranchOperator",
    "BaseDeadlineReference",
    "BaseEventTrigger",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseSensorOperator",
    "BaseTrigger",
    "BashDecoratedOperator",
    "BashOperator",
    "BashSensor",
    "BranchDateTimeOperator",
    "BranchDayOfWeekOperator",
    "BranchExternalPythonOperator",
    "BranchMixIn",
    "BranchPythonOperator",
    "BranchPythonVirtualenvOperator",
    "ChainMapper",
    "ChainRetryPolicy",
    "Connection",
    "Context",
    "CronDataIntervalTimetable",
    "CronPartitionTimetable",
    "CronTriggerTimetable",
    "DagBag",
    "DagRun",
    "DagRunInfo",
    "DagRunState",
    "DagStateTrigger",
    "DataInterval",
    "Dataset",
    "DatasetAlias",
    "DateTimeSensor",
    "DateTimeTrigger",
    "DayOfWeekSensor",
    "DayWindow",
    "DeadlineAlert",
    "DeadlineReference",
    "DecoratedOperator",
    "DecoratedSensorOperator",
    "DeltaDataIntervalTimetable",
    "DeltaTriggerTimetable",
    "DirectoryFileDeleteTrigger",
    "EdgeModifier",
    "EmailOperator",
    "EmptyOperator",
    "EventsTimetable",
    "ExceptionRetryPolicy",
    "ExternalPythonOperator",
    "ExternalTaskSensor",
    "FailureTrigger",
    "FanOutMapper",
    "FileDeleteTrigger",
    "FileSensor",
    "FileTrigger",
    "FixedKeyMapper",
    "HourWindow",
    "IdentityMapper",
    "Label",
    "LatestOnlyOperator",
    "LoopDecision",
    "MappedOperator",
    "Metadata",
    "MinimumCount",
    "MonthWindow",
    "MultipleCronTriggerTimetable",
    "ObjectStoragePath",
    "Param",
    "ParamsDict",
    "PartitionMapper",
    "PartitionSatisfaction",
    "PartitionedAssetTimetable",
    "PartitionedAtRuntime",
    "PokeReturnValue",
    "ProductMapper",
    "PythonDecoratedOperator",
    "PythonOperator",
    "PythonSensor",
    "PythonVirtualenvOperator",
    "QuarterWindow",
    "ResumableJobMixin",
    "RetryAction",
    "RetryDecision",
    "RetryPolicy",
    "RetryRule",
    "RollupMapper",
    "SegmentWindow",
    "ShortCircuitOperator",
    "SkipMixin",
    "SmoothOperator",
    "StartOfDayMapper",
    "StartOfHourMapper",
    "StartOfMonthMapper",
    "StartOfQuarterMapper",
    "StartOfWeekMapper",
    "StartOfYearMapper",
    "SuccessTrigger",
    "SyncCallback",
    "TaskGroup",
    "TaskInstance",
    "TaskInstanceState",
    "TaskStateTrigger",
    "TimeDeltaSensor",
    "TimeDeltaTrigger",
    "TimeRestriction",
    "TimeSensor",
    "Timetable",
    "TriggerDagRunOperator",
    "TriggerEvent",
    "TriggerRule",
    "Variable",
    "WaitForAll",
    "WaitPolicy",
    "WaitSensor",
    "WeekWindow",
    "WeightRule",
    "When",
    "Window",
    "WorkflowTrigger",
    "XComArg",
    "YearWindow",
    "asset",
    "chain",
    "chain_linear",
    "conf",
    "cross_downstream",
    "dag",
    "deadline_reference",
    "file_version",
    "get_current_context",
    "get_parsing_context",
    "literal",
    "result",
    "setup",
    "task",
    "task_group",
    "teardown",
]
