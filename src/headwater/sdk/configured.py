"""The defaults for DAGs and tasks that a project's Airflow configuration changes."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from headwater.sdk.project_settings import airflow_flag, airflow_setting
from headwater.sdk.resolving import NOTSET


def number(section: str, key: str, default: int) -> int:
    value = airflow_setting(section, key, str(default))
    try:
        return int(float(value))
    except (ValueError, OverflowError):
        raise ValueError(
            f"The Airflow setting [{section}] {key} must be a number, not {value!r}."
        ) from None


_TASK_DEFAULTS: dict[str, Callable[[], Any]] = {
    "owner": lambda: airflow_setting("operators", "default_owner", "airflow"),
    "queue": lambda: airflow_setting("operators", "default_queue", "default"),
    "email_on_retry": lambda: airflow_flag("email", "default_email_on_retry", True),
    "email_on_failure": lambda: airflow_flag("email", "default_email_on_failure", True),
    "retries": lambda: number("core", "default_task_retries", 0),
    "retry_delay": lambda: number("core", "default_task_retry_delay", 300),
    "weight_rule": lambda: airflow_setting("core", "default_task_weight_rule", "downstream"),
    "timeout": lambda: (
        timedelta(seconds=number("core", "default_task_execution_timeout", 0)) or None
    ),
}


def task_default(name: str, given: Any) -> Any:
    """`given`, unless the author left it out."""
    return _TASK_DEFAULTS[name]() if given is NOTSET else given
