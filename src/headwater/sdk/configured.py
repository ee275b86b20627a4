"""The defaults for DAGs and tasks that a project's Airflow configuration changes."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from headwater.sdk import channel
from headwater.sdk.resolving import NOTSET


def airflow_config() -> dict[str, dict[str, str]]:
    connected = channel.connected()
    return connected.settings.airflow_config if connected else {}


def text(section: str, key: str, default: str) -> str:
    return airflow_config().get(section, {}).get(key, "").strip() or default


def number(section: str, key: str, default: int) -> int:
    value = text(section, key, str(default))
    try:
        return int(float(value))
    except (ValueError, OverflowError):
        raise ValueError(
            f"The Airflow setting [{section}] {key} must be a number, not {value!r}."
        ) from None


def flag(section: str, key: str, default: bool) -> bool:
    return text(section, key, str(default)).lower() in ("true", "t", "1")


_TASK_DEFAULTS: dict[str, Callable[[], Any]] = {
    "owner": lambda: text("operators", "default_owner", "airflow"),
    "queue": lambda: text("operators", "default_queue", "default"),
    "email_on_retry": lambda: flag("email", "default_email_on_retry", True),
    "email_on_failure": lambda: flag("email", "default_email_on_failure", True),
    "retries": lambda: number("core", "default_task_retries", 0),
    "retry_delay": lambda: number("core", "default_task_retry_delay", 300),
    "weight_rule": lambda: text("core", "default_task_weight_rule", "downstream"),
    "timeout": lambda: (
        timedelta(seconds=number("core", "default_task_execution_timeout", 0)) or None
    ),
}


def task_default(name: str, given: Any) -> Any:
    """`given`, unless the author left it out."""
    return _TASK_DEFAULTS[name]() if given is NOTSET else given
