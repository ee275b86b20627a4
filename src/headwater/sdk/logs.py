"""The `log` attribute of operators, hooks, notifiers and triggers."""

import logging
from collections.abc import MutableMapping
from typing import Any

_LOGGING_KEYWORDS = frozenset({"exc_info", "extra", "stack_info", "stacklevel"})


class FieldLogger(logging.LoggerAdapter[logging.Logger]):
    """A logger that also takes Airflow 3's keyword fields: `log.info("Read", rows=3)`."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        fields = " ".join(
            f"{name}={kwargs.pop(name)!r}" for name in list(kwargs) if name not in _LOGGING_KEYWORDS
        )
        if fields:
            msg = f"{msg} {fields.replace('%', '%%') if args else fields}"
        super().log(level, msg, *args, **kwargs)

    def process(
        self, msg: Any, kwargs: MutableMapping[str, Any]
    ) -> tuple[Any, MutableMapping[str, Any]]:
        return msg, kwargs

    def __getattr__(self, name: str) -> Any:
        if name == "logger":
            raise AttributeError(name)
        return getattr(self.logger, name)


def task_logger(name: str | None = None) -> FieldLogger:
    """A logger below `airflow.task`, the name by which DAG code knows the task's log."""
    return FieldLogger(logging.getLogger(f"airflow.task.{name}" if name else "airflow.task"))


class LoggingMixin:
    _log: Any = None
    _logger_name: str | None = None

    def __init__(self, context: Any = None) -> None:
        """`context` is what Airflow finds a log file by. Here a process has only one."""

    @classmethod
    def logger(cls) -> FieldLogger:
        return task_logger(cls.__name__)

    @property
    def log(self) -> FieldLogger:
        own: FieldLogger | None = self._log
        return own or task_logger(self._logger_name or type(self).__name__)
