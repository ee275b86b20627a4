"""The further names that providers take from Airflow's core. See `table`."""

_LINEAGE = "NoOpCollector get_hook_lineage_collector"
_STANDARD = "airflow.providers.standard"

MODULES: dict[str, str] = {
    "airflow.providers_manager": "ProvidersManager",
    "airflow.sdk.providers_manager_runtime": "ProvidersManagerTaskRuntime=ProvidersManager",
    "airflow.secrets": "BaseSecretsBackend",
    "airflow.secrets.base_secrets": "BaseSecretsBackend",
    "airflow.secrets.local_filesystem": "LocalFilesystemBackend",
    "airflow.sdk.bases.secrets_backend": "BaseSecretsBackend",
    "airflow.lineage.hook": _LINEAGE,
    "airflow.sdk.lineage": _LINEAGE,
    "airflow.settings": "pod_mutation_hook",
    "airflow.models.abstractoperator": "DEFAULT_QUEUE",
    "airflow.decorators.base": "DecoratedMappedOperator",
    "airflow.sdk.bases.decorator": "KeywordParameters is_async_callable",
    "airflow.sdk.definitions._internal.types": "SET_DURING_EXECUTION is_arg_set",
    "airflow.sdk.log": "redact",
    "airflow.sdk._shared.configuration.exceptions": "AirflowConfigException",
    "airflow.utils.deprecation_tools": "add_deprecated_classes",
    "airflow.utils.helpers": "convert_camel_to_snake validate_key",
    "airflow.utils.module_loading": "iter_namespace",
    "airflow.utils.process_utils": "patch_environ",
    "airflow.utils.python_virtualenv": "write_python_script",
    "airflow.sdk.bases.skipmixin": "*operators.branch",
    f"{_STANDARD}.utils.skipmixin": "*operators.branch",
}
