"""The modules of Airflow 3 and of its standard provider. See `table`."""

_DEFINITIONS = "airflow.sdk.definitions"
_STANDARD = "airflow.providers.standard"

_DECORATORS = (
    "bash",
    "branch_external_python",
    "branch_python",
    "branch_virtualenv",
    "external_python",
    "python",
    "python_virtualenv",
    "sensor",
    "short_circuit",
)
_MAPPERS = {
    "allowed_key": "AllowedKeyMapper",
    "base": "PartitionMapper RollupMapper",
    "chain": "ChainMapper",
    "fixed_key": "FixedKeyMapper",
    "identity": "IdentityMapper",
    "product": "ProductMapper",
    "temporal": """StartOfHourMapper StartOfDayMapper StartOfWeekMapper StartOfMonthMapper
        StartOfQuarterMapper StartOfYearMapper FanOutMapper""",
    "wait_policy": "WaitPolicy WaitForAll MinimumCount PartitionSatisfaction",
    "window": """Window HourWindow DayWindow WeekWindow MonthWindow QuarterWindow YearWindow
        SegmentWindow""",
}

MODULES: dict[str, str] = {
    "airflow": "Asset",
    "airflow.sdk": f"""{" ".join(_MAPPERS.values())}
        Asset AssetAccessControl AssetAlias AssetAll AssetAndTimeSchedule AssetAny
        AssetOrTimeSchedule AssetTriggeredTimetable AssetWatcher AsyncCallback BaseAsyncOperator
        BaseBranchOperator BaseDeadlineReference BaseHook BaseNotifier BaseOperator
        BaseOperatorLink BaseSensorOperator BaseXCom=XCom BranchMixIn ChainRetryPolicy Connection
        Context CronDataIntervalTimetable CronPartitionTimetable CronTriggerTimetable DAG
        DagRunState DeadlineAlert DeadlineReference DeltaDataIntervalTimetable
        DeltaTriggerTimetable EdgeModifier EventsTimetable ExceptionRetryPolicy Label LoopDecision
        Metadata MultipleCronTriggerTimetable NEVER_EXPIRE ObjectStoragePath Param ParamsDict
        PartitionedAssetTimetable PartitionedAtRuntime PokeReturnValue ResumableJobMixin
        RetryAction RetryDecision RetryPolicy RetryRule SkipMixin SyncCallback TaskGroup
        TaskInstance TaskInstanceState TriggerRule Variable WeightRule XComArg asset chain
        chain_linear conf cross_downstream dag deadline_reference get_current_context
        get_parsing_context literal result setup task task_group teardown
        __version__=SDK_VERSION""",
    "airflow.sdk.configuration": "conf",
    "airflow.sdk.exceptions": "*exceptions",
    "airflow.sdk.io": "ObjectStoragePath",
    "airflow.sdk.io.path": "ObjectStoragePath",
    "airflow.sdk.log": "mask_secret",
    "airflow.sdk.macros": "*macros",
    "airflow.sdk.module_loading": "@airflow.utils.module_loading",
    "airflow.sdk.plugins_manager": "AirflowPlugin",
    "airflow.sdk.serde": "@airflow.serialization.serde",
    "airflow.sdk.observability.stats": "Stats",
    "airflow.sdk.timezone": "*timezone",
    "airflow.sdk.yaml": "@airflow.utils.yaml",
    "airflow.sdk.types": """TaskInstance RuntimeTaskInstanceProtocol=TaskInstance
        DagRunProtocol=DagRun Operator=BaseOperator TaskInstanceKey
        OutletEventAccessorsProtocol=OutletEventAccessors""",
    "airflow.sdk.api.datamodels._generated": """DagRun DagRunState DagRunType TaskInstance
        TaskInstanceState TriggerRule WeightRule""",
    "airflow.sdk._shared.secrets_masker": "@airflow.utils.log.secrets_masker",
    "airflow.sdk._shared.timezones.timezone": "*timezone",
    "airflow._shared.timezones.timezone": "*timezone",
    # Base classes
    "airflow.sdk.bases.branch": "@airflow.operators.branch",
    "airflow.sdk.bases.decorator": "@airflow.decorators.base determine_kwargs",
    "airflow.sdk.bases.hook": "BaseHook",
    "airflow.sdk.bases.notifier": "BaseNotifier",
    "airflow.sdk.bases.operator": """BaseOperator BaseAsyncOperator OperatorPartial chain
        chain_linear cross_downstream""",
    "airflow.sdk.bases.operatorlink": "BaseOperatorLink",
    "airflow.sdk.bases.resumablejobmixin": "ResumableJobMixin",
    "airflow.sdk.bases.sensor": "@airflow.sensors.base",
    "airflow.sdk.bases.skipmixin": "SkipMixin",
    "airflow.sdk.bases.timetable": "BaseTimetable=Timetable",
    "airflow.sdk.bases.xcom": "BaseXCom=XCom",
    # Definitions
    f"{_DEFINITIONS}.asset": """Asset AssetAlias AssetAll AssetAny AssetRef AssetNameRef AssetUriRef
        AssetUniqueKey AssetWatcher BaseAsset Dataset=Asset Model""",
    f"{_DEFINITIONS}.asset.access_control": "AssetAccessControl",
    f"{_DEFINITIONS}.asset.decorators": "asset",
    f"{_DEFINITIONS}.asset.metadata": "Metadata",
    f"{_DEFINITIONS}.baseoperator": "@airflow.sdk.bases.operator",
    f"{_DEFINITIONS}.callback": "AsyncCallback SyncCallback",
    f"{_DEFINITIONS}.connection": "Connection",
    f"{_DEFINITIONS}.context": "Context context_merge get_current_context get_parsing_context",
    f"{_DEFINITIONS}.dag": "DAG dag",
    f"{_DEFINITIONS}.deadline": """BaseDeadlineReference DeadlineAlert DeadlineReference
        deadline_reference AsyncCallback SyncCallback VariableInterval""",
    f"{_DEFINITIONS}.decorators": "@airflow.decorators result",
    f"{_DEFINITIONS}.decorators.setup_teardown": "@airflow.decorators.setup_teardown",
    f"{_DEFINITIONS}.decorators.task_group": "task_group",
    f"{_DEFINITIONS}.edges": "EdgeModifier Label",
    f"{_DEFINITIONS}.loop": "LoopDecision",
    f"{_DEFINITIONS}.mappedoperator": "@airflow.models.mappedoperator",
    f"{_DEFINITIONS}.param": "@airflow.models.param",
    f"{_DEFINITIONS}.retry_policy": """RetryAction RetryDecision RetryPolicy RetryRule
        ExceptionRetryPolicy ChainRetryPolicy""",
    f"{_DEFINITIONS}.taskgroup": "TaskGroup MappedTaskGroup",
    f"{_DEFINITIONS}.template": "literal",
    f"{_DEFINITIONS}.variable": "Variable",
    f"{_DEFINITIONS}.xcom_arg": "@airflow.models.xcom_arg",
    f"{_DEFINITIONS}._internal.abstractoperator": "@airflow.models.abstractoperator",
    f"{_DEFINITIONS}._internal.contextmanager": "DagContext TaskGroupContext",
    f"{_DEFINITIONS}._internal.logging_mixin": "LoggingMixin",
    f"{_DEFINITIONS}._internal.mixins": "DependencyMixin",
    f"{_DEFINITIONS}._internal.node": "DAGNode",
    f"{_DEFINITIONS}._internal.templater": "Templater",
    f"{_DEFINITIONS}._internal.types": "NOTSET ArgNotSet",
    # Timetables and partitions
    f"{_DEFINITIONS}.timetables.assets": """AssetOrTimeSchedule AssetAndTimeSchedule
        AssetTriggeredTimetable PartitionedAssetTimetable PartitionedAtRuntime""",
    f"{_DEFINITIONS}.timetables.events": "@airflow.timetables.events",
    f"{_DEFINITIONS}.timetables.interval": "@airflow.timetables.interval",
    f"{_DEFINITIONS}.timetables.simple": "@airflow.timetables.simple",
    f"{_DEFINITIONS}.timetables.trigger": "@airflow.timetables.trigger",
    "airflow.timetables.assets": "AssetOrTimeSchedule AssetAndTimeSchedule",
    "airflow.timetables.simple": """AssetTriggeredTimetable PartitionedAssetTimetable
        PartitionedAtRuntime""",
    "airflow.timetables.trigger": "MultipleCronTriggerTimetable CronPartitionTimetable",
    **{f"{_DEFINITIONS}.partition_mappers.{name}": words for name, words in _MAPPERS.items()},
    **{f"airflow.partition_mappers.{name}": words for name, words in _MAPPERS.items()},
    # What a running task sees
    "airflow.sdk.execution_time.comms": """AssetEventResult=AssetEvent
        AssetEventDagRunReferenceResult=AssetEvent""",
    "airflow.sdk.execution_time.context": """NEVER_EXPIRE InletEventsAccessors OutletEventAccessor
        OutletEventAccessors TriggeringAssetEventsAccessor context_to_airflow_vars""",
    "airflow.sdk.execution_time.macros": "*macros",
    "airflow.sdk.execution_time.secrets_masker": "@airflow.utils.log.secrets_masker",
    "airflow.sdk.execution_time.task_runner": "RuntimeTaskInstance=TaskInstance",
    "airflow.sdk.execution_time.timeout": "timeout",
    "airflow.sdk.execution_time.xcom": "XCom",
    "airflow.dag_processing.dagbag": "DagBag",
    "airflow.models.asset": "AssetEvent",
    "airflow.task.trigger_rule": "TriggerRule",
    "airflow.task.weight_rule": "WeightRule",
    "airflow.triggers.base": "BaseEventTrigger",
    "airflow.utils.types": "DagRunTriggeredByType",
    # The standard provider
    _STANDARD: "__version__=STANDARD_PROVIDER_VERSION",
    f"{_STANDARD}.exceptions": "*sensors.external_errors *exceptions",
    f"{_STANDARD}.version_compat": "*versions",
    **{f"{_STANDARD}.decorators.{name}": f"@airflow.decorators.{name}" for name in _DECORATORS},
    f"{_STANDARD}.hooks.filesystem": "@airflow.hooks.filesystem",
    f"{_STANDARD}.hooks.package_index": "@airflow.hooks.package_index",
    f"{_STANDARD}.hooks.subprocess": "@airflow.hooks.subprocess",
    f"{_STANDARD}.operators.bash": "@airflow.operators.bash",
    f"{_STANDARD}.operators.branch": "@airflow.operators.branch",
    f"{_STANDARD}.operators.datetime": "@airflow.operators.datetime",
    f"{_STANDARD}.operators.empty": "@airflow.operators.empty",
    f"{_STANDARD}.operators.latest_only": "@airflow.operators.latest_only",
    f"{_STANDARD}.operators.python": "@airflow.operators.python",
    f"{_STANDARD}.operators.smooth": "@airflow.operators.smooth",
    f"{_STANDARD}.operators.trigger_dagrun": "@airflow.operators.trigger_dagrun DagIsPaused",
    f"{_STANDARD}.operators.weekday": "@airflow.operators.weekday",
    f"{_STANDARD}.sensors.asset": """AssetEventSensor RunStart RunAfter LogicalDate
        AssetEventTimeBound DataIntervalStart DataIntervalEnd""",
    f"{_STANDARD}.sensors.bash": "@airflow.sensors.bash",
    f"{_STANDARD}.sensors.date_time": "@airflow.sensors.date_time",
    f"{_STANDARD}.sensors.external_task": "@airflow.sensors.external_task",
    f"{_STANDARD}.sensors.filesystem": "@airflow.sensors.filesystem",
    f"{_STANDARD}.sensors.python": "@airflow.sensors.python",
    f"{_STANDARD}.sensors.time": "@airflow.sensors.time_sensor",
    f"{_STANDARD}.sensors.time_delta": "@airflow.sensors.time_delta",
    f"{_STANDARD}.sensors.weekday": "@airflow.sensors.weekday",
    f"{_STANDARD}.triggers.external_task": "@airflow.triggers.external_task",
    f"{_STANDARD}.triggers.file": "FileTrigger FileDeleteTrigger DirectoryFileDeleteTrigger",
    f"{_STANDARD}.triggers.temporal": "@airflow.triggers.temporal",
    f"{_STANDARD}.utils.python_virtualenv": "@airflow.utils.python_virtualenv",
    f"{_STANDARD}.utils.skipmixin": "SkipMixin",
    f"{_STANDARD}.utils.weekday": "WeekDay",
    # The standard provider depends on this one, so every Airflow 3 has it.
    "airflow.providers.common.compat.sdk": """@airflow.sdk @airflow.decorators.base *exceptions
        XCOM_RETURN_KEY determine_kwargs timeout""",
    "airflow.providers.common.compat.sdk.timezone": "*timezone",
    "airflow.providers.common.compat.assets": "Asset AssetAlias AssetAll AssetAny",
    "airflow.providers.common.compat.notifier": "BaseNotifier",
    "airflow.providers.common.compat.lineage.entities": "@airflow.lineage.entities",
    "airflow.providers.common.compat.standard.operators": "@airflow.operators.python",
    "airflow.providers.common.compat.standard.triggers": "@airflow.triggers.temporal",
    "airflow.providers.common.compat.version_compat": "*versions",
}
