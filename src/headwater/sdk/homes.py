"""Where each public name of the SDK is defined, so that it can be imported when first used."""

import importlib

_NAMES_BY_MODULE = {
    ".runner.dagbag": "DagBag",
    "asset_decorator": "asset",
    "assets": """Asset AssetAccessControl AssetAlias AssetAll AssetAny AssetNameRef AssetRef
        AssetUniqueKey AssetUriRef AssetWatcher BaseAsset Model""",
    "calling": """ExecutionCallableRunner KeywordParameters context_to_airflow_vars determine_kwargs
        is_async_callable make_kwargs_callable""",
    "classes": "import_string",
    "configuration": "conf",
    "connections": "Connection",
    "context": "Context context_merge get_current_context get_parsing_context",
    "conveniences": """AirflowJsonEncoder ID_LEN TemporaryDirectory apply_defaults get_hostname
        get_random_string getfqdn mkdirs qualname to_boolean""",
    "dag": "DAG dag",
    "dag_run": "DagRun",
    "deadlines": """AsyncCallback BaseDeadlineReference DeadlineAlert DeadlineReference SyncCallback
        VariableInterval deadline_reference""",
    "decorators.base": """DecoratedMappedOperator DecoratedOperator TaskDecorator
        get_unique_task_id task_decorator_factory""",
    "decorators.standard": """BashDecoratedOperator DecoratedSensorOperator bash_task
        branch_external_python_task branch_task branch_virtualenv_task external_python_task
        sensor_task short_circuit_task virtualenv_task""",
    "decorators.task": "PythonDecoratedOperator python_task result setup task teardown",
    "decorators.task_group": "task_group",
    "edges": "DependencyMixin EdgeModifier Label",
    "enums": """DagRunState DagRunTriggeredByType DagRunType State TaskInstanceState TriggerRule
        WeightRule""",
    "events": "AssetEvent InletEventsAccessors TriggeringAssetEventsAccessor",
    "exceptions": """AirflowConfigException AirflowException AirflowFailException
        AirflowSkipException DagIsPaused""",
    "groups": "MappedTaskGroup TaskGroup",
    "hooks.base": "BaseHook",
    "hooks.filesystem": "FSHook",
    "hooks.package_index": "PackageIndexHook",
    "hooks.subprocess": "SubprocessHook SubprocessResult",
    "lineage": "AUTO Column File Table Tag User",
    "links": "BaseOperatorLink",
    "logs": "LoggingMixin",
    "loops": "LoopDecision",
    "mapping": "MappedOperator OperatorPartial",
    "masking": "mask_secret redact",
    "metadata": "Metadata file_version",
    "nodes": "DAGNode",
    "notifiers": "BaseNotifier",
    "operator": "BaseAsyncOperator BaseOperator",
    "operator_defaults": "BaseOperatorMeta",
    "operators.bash": "BashOperator",
    "operators.branch": "BaseBranchOperator BranchMixIn SkipMixin",
    "operators.datetime": "BranchDateTimeOperator",
    "operators.email": "EmailOperator",
    "operators.empty": "EmptyOperator",
    "operators.environments": "is_venv_installed prepare_virtualenv",
    "operators.isolated": """BranchExternalPythonOperator BranchPythonVirtualenvOperator
        ExternalPythonOperator PythonVirtualenvOperator""",
    "operators.latest_only": "LatestOnlyOperator",
    "operators.python": "BranchPythonOperator PythonOperator ShortCircuitOperator",
    "operators.smooth": "SmoothOperator",
    "operators.trigger_dagrun": "TriggerDagRunLink TriggerDagRunOperator",
    "operators.weekday": "BranchDayOfWeekOperator WeekDay",
    "ordering": "check_cycle",
    "outlet_events": "OutletEventAccessor OutletEventAccessors",
    "params": "DagParam Param ParamsDict",
    "partitions": """AllowedKeyMapper ChainMapper DayWindow FanOutMapper FixedKeyMapper HourWindow
        IdentityMapper MinimumCount MonthWindow PartitionMapper PartitionSatisfaction ProductMapper
        QuarterWindow RollupMapper SegmentWindow StartOfDayMapper StartOfHourMapper
        StartOfMonthMapper StartOfQuarterMapper StartOfWeekMapper StartOfYearMapper WaitForAll
        WaitPolicy WeekWindow Window YearWindow""",
    "plugins": "AirflowPlugin",
    "provider_registry": "ProvidersManager",
    "provider_support": """DEFAULT_QUEUE NoOpCollector SET_DURING_EXECUTION add_deprecated_classes
        convert_camel_to_snake get_hook_lineage_collector is_arg_set iter_namespace patch_environ
        pod_mutation_hook validate_key write_python_script""",
    "resolving": "ArgNotSet NOTSET",
    "resumable": "ResumableJobMixin",
    "retry_policies": """ChainRetryPolicy ExceptionRetryPolicy RetryAction RetryDecision RetryPolicy
        RetryRule""",
    "scopes": "DagContext TaskGroupContext",
    "secret_files": "LocalFilesystemBackend",
    "secrets_backends": "BaseSecretsBackend",
    "sensors.asset": """AssetEventSensor AssetEventTimeBound DataIntervalEnd DataIntervalStart
        LogicalDate RunAfter RunStart""",
    "sensors.base": "BaseSensorOperator PokeReturnValue poke_mode_only",
    "sensors.bash": "BashSensor",
    "sensors.external_task": "ExternalDagLink ExternalTaskMarker ExternalTaskSensor",
    "sensors.filesystem": "FileSensor",
    "sensors.python": "PythonSensor",
    "sensors.temporal": """DateTimeSensor DateTimeSensorAsync TimeDeltaSensor TimeDeltaSensorAsync
        TimeSensor TimeSensorAsync WaitSensor""",
    "sensors.weekday": "DayOfWeekSensor",
    "serde": "deserialize serialize",
    "sessions": "NEW_SESSION Session create_session provide_session",
    "state_stores": "NEVER_EXPIRE",
    "stats": "Stats",
    "storage": "ObjectStoragePath",
    "task_instance": "TaskInstance TaskInstanceKey",
    "templating": "Templater literal",
    "timeouts": "timeout",
    "timetables.assets": """AssetAndTimeSchedule AssetOrTimeSchedule AssetTriggeredTimetable
        DatasetOrTimeSchedule PartitionedAssetTimetable""",
    "timetables.base": "DagRunInfo DataInterval TimeRestriction Timetable",
    "timetables.repeating": """CronDataIntervalTimetable CronPartitionTimetable CronTriggerTimetable
        DeltaDataIntervalTimetable DeltaTriggerTimetable MultipleCronTriggerTimetable""",
    "timetables.simple": """ContinuousTimetable EventsTimetable NullTimetable OnceTimetable
        PartitionedAtRuntime""",
    "timetables.steps": "CronMixin DeltaMixin",
    "timezone": "cron_presets days_ago parse",
    "triggering": "trigger_dag",
    "triggers.base": """BaseEventTrigger BaseTaskEndEvent BaseTrigger StartTriggerArgs
        TaskFailedEvent TaskSkippedEvent TaskSuccessEvent TriggerEvent""",
    "triggers.external_task": "DagStateTrigger TaskStateTrigger WorkflowTrigger",
    "triggers.file": "DirectoryFileDeleteTrigger FileDeleteTrigger FileTrigger",
    "triggers.temporal": "DateTimeTrigger TimeDeltaTrigger",
    "triggers.testing": "FailureTrigger SuccessTrigger",
    "variables": "Variable",
    "versions": "AIRFLOW_VERSION SDK_VERSION STANDARD_PROVIDER_VERSION",
    "weights": "PriorityWeightStrategy",
    "when": "When",
    "wiring": "chain chain_linear cross_downstream",
    "xcom_arg": "PlainXComArg XComArg",
    "xcom_lookup": "XCom",
    "xcoms": "XCOM_RETURN_KEY",
}

HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}


def find(name: str) -> object:
    """A home that starts with a dot is beside the SDK: `DagBag` needs the runner's loader."""
    return getattr(importlib.import_module(f".{HOMES[name]}", __package__), name)
