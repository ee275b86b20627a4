"""What Airflow has and Headwater does not, and the way round each."""

from headwater.sdk.gaps import ORM, Gap

SUBDAG = Gap("subdag", "Headwater has no SubDAGs", "Put the tasks in a TaskGroup.")
HUMAN = Gap(
    "human-input",
    "Headwater has no human-in-the-loop operators",
    "Wait with a sensor on a Variable that a person sets, or schedule the rest on an asset "
    "whose event a person posts.",
)
WEB = Gap(
    "ui-plugin",
    "Headwater's pages cannot be extended, and Airflow's web server is not here",
    "Serve the view as an application of its own.",
)
LISTENER = Gap(
    "listener",
    "Headwater does not call listeners or cluster policies",
    "Use callbacks such as on_success_callback, given to every task through default_args.",
)
SECRETS = Gap(
    "secrets-backend",
    "Headwater does not have this part of Airflow's secrets back ends, nor their cache",
    "Use Variable.get and Connection.get. They read the back end of a provider or of your own "
    "that [secrets] backend names, then AIRFLOW_VAR_* and AIRFLOW_CONN_*, then the store.",
)
TELEMETRY = Gap(
    "telemetry",
    "Headwater does not collect Airflow's traces or hook lineage",
    "Call your tracing library directly, and declare lineage with inlets and outlets.",
)
INTERNAL = Gap(
    "airflow-internal",
    "it is part of Airflow's own machinery, which Headwater replaces",
    "Use the names in airflow.sdk, the headwater command or the REST API.",
)

_TABLES = """backfill callback crypto dag_version dagbundle dagcode dagpickle dagwarning
    db_callback_request deadline deadline_alert errors hitl log pool renderedtifields serialized_dag
    slamiss taskfail taskinstancehistory tasklog taskmap taskreschedule team trigger"""
_MACHINERY = """api api_internal assets callbacks cli compat config_templates dag_processing
    datasets.manager decorators.condition executors io.store io.typedef io.utils jobs kubernetes
    logging logging_config migrations models.expandinput providers_manager
    providers.standard.decorators.stub providers.standard.utils.sensor_helper sdk.api sdk.crypto
    sdk.coordinators sdk.definitions.decorators.condition sdk.definitions.operator_resources
    sdk.execution_time.lazy_sequence sdk.execution_time.supervisor sdk.importers sdk.io.fs
    sdk.io.stat sdk.io.store sdk.io.typedef sdk.providers_manager_runtime sdk.state security
    serialization state task.task_runner templates ti_deps triggers.callback triggers.shared_stream
    utils.cli utils.code_utils utils.compression utils.configuration utils.dag_edges
    utils.deprecation_tools utils.docs utils.dot_renderer utils.entry_points utils.log.colored_log
    utils.log.file_processor_handler utils.log.file_task_handler utils.log.json_formatter
    utils.log.log_reader utils.log.timezone_aware utils.mixins utils.operator_resources
    utils.platform utils.process_utils utils.retries utils.sensor_helper utils.setup_teardown
    utils.singleton utils.warnings"""

PACKAGES: dict[str, Gap] = {
    "airflow.operators.subdag": SUBDAG,
    "airflow.operators.subdag_operator": SUBDAG,
    "airflow.providers.standard.operators.hitl": HUMAN,
    "airflow.providers.standard.triggers.hitl": HUMAN,
    "airflow.providers.standard.utils.hitl": HUMAN,
    "airflow.sdk.execution_time.hitl": HUMAN,
    "airflow.sdk.bases.secrets_backend": SECRETS,
    "airflow.sdk.execution_time.cache": SECRETS,
    "airflow.secrets": SECRETS,
    "airflow.lineage.backend": TELEMETRY,
    "airflow.lineage.hook": TELEMETRY,
    "airflow.sdk.lineage": TELEMETRY,
    "airflow.sdk.observability": TELEMETRY,
    "airflow.sdk.listener": LISTENER,
    "airflow.sdk._shared.listeners": LISTENER,
    "airflow.utils.sqlalchemy": ORM,
    "airflow.utils.db_cleanup": ORM,
    **{f"airflow.{name}": WEB for name in ("api_connexion", "api_fastapi", "auth", "www")},
    **{f"airflow.{name}": LISTENER for name in ("listeners", "policies")},
    **{f"airflow.{name}": TELEMETRY for name in ("metrics", "observability", "sentry", "traces")},
    **{f"airflow.models.{name}": ORM for name in _TABLES.split()},
    **{f"airflow.{name}": INTERNAL for name in _MACHINERY.split()},
}
"""Every name in these, at any depth, imports as a stand-in unless a table lists it."""

NAMES: dict[str, Gap] = {
    **dict.fromkeys(
        """AssetActive AssetAliasModel AssetDagRunQueue AssetModel Base DagModel DagOwnerAttributes
        DagPickle DagRunNote DagScheduleAssetReference DagScheduleDatasetReference DagTag
        DagWarning DatasetAliasModel DatasetDagRunQueue DatasetModel DbCallbackRequest ImportError
        Job Log Pool RenderedTaskInstanceFields SQL_ALCHEMY_CONN SlaMiss TaskFail
        TaskInstanceNote TaskOutletAssetReference TaskOutletDatasetReference TaskReschedule
        Trigger XComModel clear_task_instances engine initdb merge_conn resetdb
        upgradedb""".split(),  # noqa: SIM905
        ORM,
    ),
    "SecretCache": SECRETS,
    **dict.fromkeys(("HITLRejectException", "HITLTimeoutError", "HITLTriggerEventError"), HUMAN),
    **dict.fromkeys(("SimpleTaskInstance", "SUPERVISOR_COMMS"), INTERNAL),
    **dict.fromkeys(("XComDecoder", "XComEncoder"), INTERNAL),
    "expand_alias_to_assets": ORM,
}
"""These import as stand-ins from whichever module they are asked of."""

SESSIONS = frozenset({"Session", "create_session", "provide_session"})
"""These work up to the first query, and are reported where they are imported."""


def package_gap(module: str) -> Gap | None:
    while module:
        if module in PACKAGES:
            return PACKAGES[module]
        module = module.rpartition(".")[0]
    return None


def gap_of(module: str, name: str) -> Gap | None:
    return package_gap(module) or NAMES.get(name)
