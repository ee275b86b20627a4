"""Where each public name of the SDK is defined, so that it can be imported when first used."""

import importlib

_NAMES_BY_MODULE = {
    "calling": "context_to_airflow_vars determine_kwargs",
    "classes": "import_string",
    "connections": "Connection",
    "context": "Context context_merge get_current_context get_parsing_context",
    "decorators.standard": "python_task",
    "exceptions": "AirflowConfigException AirflowException DagIsPaused",
    "hooks.package_index": "PackageIndexHook",
    "hooks.subprocess": "SubprocessHook SubprocessResult",
    "logs": "LoggingMixin",
    "operators.asynchronous": "BaseAsyncOperator",
    "operators.bash": "BashOperator",
    "operators.branch": "BaseBranchOperator BranchMixIn SkipMixin",
    "operators.empty": "EmptyOperator",
    "operators.environments": "is_venv_installed",
    "operators.isolated": """BranchExternalPythonOperator BranchPythonVirtualenvOperator
        ExternalPythonOperator PythonVirtualenvOperator""",
    "operators.python": "BranchPythonOperator PythonOperator ShortCircuitOperator",
    "sensors.base": "BaseSensorOperator PokeReturnValue poke_mode_only",
    "sensors.python": "PythonSensor",
    "templating": "literal",
    "timezone": "days_ago parse",
    "triggers.base": """BaseEventTrigger BaseTrigger StartTriggerArgs TaskFailedEvent
        TaskSkippedEvent TaskSuccessEvent TriggerEvent""",
    "variables": "Variable",
    "versions": "AIRFLOW_VERSION SDK_VERSION STANDARD_PROVIDER_VERSION",
}

HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}


def find(name: str) -> object:
    return getattr(importlib.import_module(f"headwater.sdk.{HOMES[name]}"), name)
