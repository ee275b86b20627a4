"""`conf`: the project's `airflow.cfg` and `AIRFLOW__SECTION__KEY`, over Airflow's defaults."""

import json
import os
from collections.abc import Callable
from typing import Any

from headwater.rules.dialects import AIRFLOW_BOOLEANS
from headwater.sdk import channel, providers
from headwater.sdk.exceptions import AirflowConfigException

_REQUIRED: Any = object()

_DEFAULTS: dict[str, dict[str, str]] = {
    "core": {
        "dagbag_import_timeout": "30.0",
        "dag_run_conf_overrides_params": "True",
        "dags_are_paused_at_creation": "True",
        "default_pool_task_slot_count": "128",
        "default_task_execution_timeout": "",
        "default_task_retries": "0",
        "default_task_retry_delay": "300",
        "default_task_weight_rule": "downstream",
        "default_timezone": "utc",
        "enable_xcom_pickling": "False",
        "executor": "LocalExecutor",
        "hide_sensitive_var_conn_fields": "True",
        "load_examples": "False",
        "max_active_runs_per_dag": "16",
        "max_active_tasks_per_dag": "16",
        "max_consecutive_failed_dag_runs_per_dag": "0",
        "max_map_length": "1024",
        "max_task_retry_delay": "86400",
        "parallelism": "32",
        "sensitive_var_conn_names": "",
        "unit_test_mode": "False",
    },
    "email": {
        "default_email_on_failure": "True",
        "default_email_on_retry": "True",
        "email_conn_id": "smtp_default",
    },
    "kubernetes_executor": {
        "in_cluster": "True",
        "namespace": "default",
        "pod_template_file": "",
        "worker_container_repository": "",
        "worker_container_tag": "",
    },
    "logging": {"logging_level": "INFO", "remote_logging": "False", "remote_base_log_folder": ""},
    "operators": {
        "default_deferrable": "False",
        "default_owner": "airflow",
        "default_queue": "default",
    },
    "secrets": {"backend": "", "backend_kwargs": ""},
    "sensors": {"default_timeout": "604800"},
    "smtp": {
        "smtp_host": "localhost",
        "smtp_mail_from": "airflow@example.com",
        "smtp_port": "25",
        "smtp_retry_limit": "5",
        "smtp_ssl": "False",
        "smtp_starttls": "True",
        "smtp_timeout": "30",
    },
    "standard": {"venv_install_method": "auto"},
}

_OLD_NAMES = {
    ("core", "base_log_folder"): ("logging", "base_log_folder"),
    ("core", "dag_concurrency"): ("core", "max_active_tasks_per_dag"),
    ("core", "logging_level"): ("logging", "logging_level"),
    ("kubernetes", "namespace"): ("kubernetes_executor", "namespace"),
    ("webserver", "base_url"): ("api", "base_url"),
}
_OTHER_NAMES = _OLD_NAMES | {new: old for old, new in _OLD_NAMES.items()}


def get_airflow_home() -> str:
    if connected := channel.connected():
        return connected.settings.project_folder
    return os.path.expanduser(os.environ.get("AIRFLOW_HOME", os.getcwd()))


def _derived() -> dict[str, dict[str, str]]:
    """The defaults that depend on where the project is."""
    home, connected = get_airflow_home(), channel.connected()
    return {
        "api": {"base_url": connected.settings.base_url if connected else "http://127.0.0.1:8080"},
        "core": {
            "dags_folder": os.path.join(home, "dags"),
            "plugins_folder": os.path.join(home, "plugins"),
        },
        "logging": {"base_log_folder": os.path.join(home, "logs")},
        "scheduler": {"child_process_log_directory": os.path.join(home, "logs", "scheduler")},
    }


def _from_environment() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for name, value in os.environ.items():
        if name.startswith("AIRFLOW__"):
            section, _, key = name.removeprefix("AIRFLOW__").lower().partition("__")
            found.setdefault(section, {})[key] = value
    return found


def _boolean(text: str) -> bool:
    return AIRFLOW_BOOLEANS[text.partition("#")[0].strip().lower()]


def _whole_number(text: str) -> int:
    return int(text) if "." not in text else int(text.rstrip("0").removesuffix("."))


class AirflowConfigParser:
    """Reads afresh at each call, so a test that patches the environment is obeyed."""

    def __init__(self) -> None:
        self._set: dict[str, dict[str, str]] = {}

    def _given(self) -> list[dict[str, dict[str, str]]]:
        if (connected := channel.connected()) is None:
            return [self._set]
        # A deployment's file names the folder inside its container, not the one being run.
        running = {"core": {"dags_folder": connected.settings.dags_folder}}
        return [self._set, running, connected.settings.airflow_config]

    def _find(self, section: str, key: str) -> str | None:
        option = (section.lower(), key.lower())
        spellings = (option, _OTHER_NAMES[option]) if option in _OTHER_NAMES else (option,)
        for section, key in spellings:
            name = f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()
            if name in os.environ and key != "dags_folder":
                return os.environ[name]
        for layer in (*self._given(), _DEFAULTS, _derived()):
            for section, key in spellings:
                if key in layer.get(section, ()):
                    return layer[section][key]
        return None

    def _read(
        self, section: str, key: str, fallback: Any, convert: Callable[[str], Any], kind: str
    ) -> Any:
        text = self._find(section, key)
        if text is None and fallback is _REQUIRED:
            text = providers.default_setting(section.lower(), key.lower())
        if text is None and fallback is _REQUIRED:
            raise AirflowConfigException(
                f"The option [{section}] {key} is not set. Put it in airflow.cfg, set "
                f"{f'AIRFLOW__{section}__{key}'.upper()}, or pass fallback=."
            )
        if text is None or (not text and convert is not str and fallback is not _REQUIRED):
            return fallback
        try:
            return convert(text)
        except (KeyError, ValueError):
            raise AirflowConfigException(
                f"The option [{section}] {key} is {text!r}, which is not {kind}."
            ) from None

    def get(
        self, section: str, key: str, fallback: Any = _REQUIRED, suppress_warnings: bool = False
    ) -> Any:
        """There are no warnings to suppress."""
        return self._read(section, key, fallback, str, "text")

    get_mandatory_value = get

    def getboolean(self, section: str, key: str, fallback: Any = _REQUIRED) -> Any:
        return self._read(section, key, fallback, _boolean, "true or false")

    def getint(self, section: str, key: str, fallback: Any = _REQUIRED) -> Any:
        return self._read(section, key, fallback, _whole_number, "a whole number")

    def getfloat(self, section: str, key: str, fallback: Any = _REQUIRED) -> Any:
        return self._read(section, key, fallback, float, "a number")

    def getjson(self, section: str, key: str, fallback: Any = None) -> Any:
        return self._read(section, key, fallback, json.loads, "JSON")

    def getlist(
        self, section: str, key: str, delimiter: str = ",", fallback: Any = _REQUIRED
    ) -> Any:
        def split(text: str) -> list[str]:
            return [item.strip() for item in text.split(delimiter) if item.strip()]

        return self._read(section, key, fallback, split, "a list")

    def getimport(self, section: str, key: str, fallback: Any = _REQUIRED) -> Any:
        from headwater.sdk.classes import import_string

        path = self.get(section, key, fallback)
        return import_string(path) if path else None

    def has_option(self, section: str, option: str) -> bool:
        return self._find(section, option) is not None

    def set(self, section: str, option: str, value: str) -> None:
        """For this process only."""
        self._set.setdefault(section.lower(), {})[option.lower()] = value

    def add_section(self, section: str) -> None:
        self._set.setdefault(section.lower(), {})

    def as_dict(self) -> dict[str, dict[str, str]]:
        merged: dict[str, dict[str, str]] = {}
        for layer in (_DEFAULTS, _derived(), *self._given(), _from_environment()):
            for section, options in layer.items():
                values = {key: self._find(section, key) or "" for key in options}
                merged.setdefault(section, {}).update(values)
        return merged

    def getsection(self, section: str) -> dict[str, Any] | None:
        """Its options, with numbers and booleans converted."""
        options = self.as_dict().get(section.lower())
        return None if options is None else {key: _typed(text) for key, text in options.items()}

    def sections(self) -> list[str]:
        return list(self.as_dict())

    def has_section(self, section: str) -> bool:
        return section.lower() in self.as_dict()

    __contains__ = has_section

    def __getitem__(self, section: str) -> dict[str, str]:
        return self.as_dict()[section.lower()]


def _typed(text: str) -> object:
    for convert in (int, float, _boolean):
        try:
            return convert(text)
        except (KeyError, ValueError):
            continue
    return text


conf = AirflowConfigParser()

# Airflow 1.10 had these as functions of the module.
get, getboolean, getint, getfloat = conf.get, conf.getboolean, conf.getint, conf.getfloat
has_option = conf.has_option
