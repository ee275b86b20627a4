"""The process that takes one alert to one destination: an Apprise URL, or a callback."""

import inspect
import logging
import os
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from headwater.model.errors import HeadwaterError
from headwater.model.freshness import Alert, FreshnessState
from headwater.model.jobs import JobReport, SendAlert
from headwater.model.options import AssetFunction
from headwater.rules.alerts import expanded, references_in
from headwater.rules.freshness import account, headline
from headwater.runner import job_log
from headwater.runner.asset_functions import find_function
from headwater.runner.channel import SocketChannel
from headwater.runner.tracebacks import as_reason, reason_of
from headwater.sdk.logs import task_logger
from headwater.sdk.masking import mask_secret


@dataclass(frozen=True)
class FreshnessAlert:
    """What a callback is given."""

    id: int
    uri: str
    name: str
    state: str
    at: datetime
    due_at: datetime
    last_event_at: datetime | None
    held_up: tuple[str, ...]
    message: str


class _Complaints(logging.Handler):
    """Apprise raises nothing when a service fails: it returns a false value, and logs why."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


def serve(channel: SocketChannel) -> None:
    job: SendAlert | None = channel.receive(SendAlert)
    if job is None:
        return
    error = None
    try:
        if job.alert.callback is not None:
            _call(job.alert, job.alert.callback, job.log_path)
        else:
            _notify(job.alert, job.url or "")
    except HeadwaterError as refusal:
        error = as_reason(str(refusal))
    except (Exception, SystemExit) as crash:
        error = reason_of(crash)
    channel.ask(JobReport(error and f"{error.rstrip('.')}."))


def _call(alert: Alert, callback: AssetFunction, log_path: str) -> None:
    job_log.open_log(log_path)
    job_log.capture_output()
    change = alert.change
    facts = (change.at, change.due_at, change.last_event_at, change.held_up, account(change))
    try:
        result = find_function(change.uri, callback)(
            FreshnessAlert(alert.id, change.uri, change.name, change.state.value, *facts)
        )
        if inspect.iscoroutine(result):
            import asyncio

            asyncio.run(result)
    except Exception:
        task_logger().exception("The callback %s failed on alert %d.", callback.name, alert.id)
        raise
    finally:
        job_log.flush()


def _notify(alert: Alert, template: str) -> None:
    try:
        import apprise
    except ImportError:
        raise HeadwaterError("Apprise is missing. Install Headwater's `alerts` extra.") from None
    url = expanded(template, os.environ)
    mask_secret([url, *(os.environ[name] for name in references_in(template))])
    mask_secret(_parts(url))
    complaints, logger = _Complaints(), logging.getLogger("apprise")
    logger.handlers, logger.propagate = [complaints], False
    sender = apprise.Apprise()
    if not sender.add(url):
        # Its own words would repeat parts of the URL.
        raise HeadwaterError("Apprise does not accept the URL. Check its scheme and its form.")
    late = alert.change.state is FreshnessState.LATE
    kind = apprise.NotifyType.FAILURE if late else apprise.NotifyType.SUCCESS
    if not sender.notify(account(alert.change), headline(alert.change), kind):
        raise HeadwaterError(" ".join(complaints.lines[-3:]) or "Apprise could not send it.")


def _parts(url: str) -> list[str]:
    """A token can be anywhere in it, even in the place of the host."""
    try:
        split = urlsplit(url)
    except ValueError:
        return []
    parts = [*split.netloc.replace("@", ":").split(":"), *split.path.split("/")]
    return [*parts, *map(unquote, parts), *(value for _, value in parse_qsl(split.query))]
