"""Log lines as JSON objects, the same from the scheduler's process and the server's."""

import json
import logging
from datetime import UTC, datetime


def json_line(at: datetime, level: str, logger: str, message: str, **fields: object) -> str:
    head = {"timestamp": at.isoformat(), "level": level, "logger": logger, "message": message}
    return json.dumps(head | {name: value for name, value in fields.items() if value is not None})


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC)
        trace = self.formatException(record.exc_info) if record.exc_info else None
        level = record.levelname.lower()
        return json_line(at, level, record.name, record.getMessage(), traceback=trace)


def log_as_json() -> None:
    """Python's own logging and warnings, on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
