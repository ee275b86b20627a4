"""How Headwater sets Celery up, at both ends of the broker."""

import functools
import hashlib
import logging
import re
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

from headwater.model.errors import HeadwaterError
from headwater.project.broker_urls import broker_label

TASK_NAME = "headwater.attempt"
PRESENCE_QUEUE = "headwater-workers"
_PREFIX = "headwater."
_PATIENCE_SECONDS = 5


def broker_queue(queue: str) -> str:
    """Apart from the queues of an Airflow that may use the same broker, and valid on any."""
    if re.fullmatch(r"[\w.:-]{1,200}", queue, re.ASCII):
        return _PREFIX + queue
    return _PREFIX + hashlib.sha256(queue.encode(errors="replace")).hexdigest()


def celery_app(url: str) -> Any:
    try:
        import celery
        import redis  # noqa: F401
    except ImportError:
        raise HeadwaterError(
            "The setting broker_url needs Celery. Install Headwater's `celery` extra."
        ) from None
    # Celery's logs quote messages and URLs. What goes wrong is told in Headwater's own words.
    for name in ("celery", "kombu", "amqp"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    app = celery.Celery("headwater", loader="app", set_as_current=False, fixups=[])
    app.conf.update(
        broker_transport_options=_transport_options(url),
        broker_connection_timeout=_PATIENCE_SECONDS,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_heartbeat=20,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    _pin_broker(app, url)
    return app


def _pin_broker(app: Any, url: str) -> None:
    """`CELERY_*` variables would win over the setting. They are left for tasks' own use."""
    url, tls = _verified(url)
    app.connection_for_read = functools.partial(app.connection_for_read, url, ssl=tls)
    app.connection_for_write = functools.partial(app.connection_for_write, url, ssl=tls)
    app.backend_cls = "disabled"


def _verified(url: str) -> tuple[str, dict[str, object] | None]:
    """Left to itself, Kombu takes any certificate from Redis, and one of any name from RabbitMQ."""
    parts = urlsplit(url)
    if parts.scheme == "amqps":
        return url, {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": parts.hostname}
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parts.query:
        checks = "ssl_cert_reqs=required&ssl_check_hostname=true"
        return parts._replace(query=f"{checks}&{parts.query}".rstrip("&")).geturl(), None
    return url, None


def _transport_options(url: str) -> dict[str, object]:
    retrying = {"max_retries": 0}
    if urlsplit(url).scheme.startswith("amqp"):
        return {"read_timeout": _PATIENCE_SECONDS, "write_timeout": _PATIENCE_SECONDS, **retrying}
    return {
        "socket_timeout": _PATIENCE_SECONDS,
        "socket_connect_timeout": _PATIENCE_SECONDS,
        # A message that is lost is sent again by the scheduler, so none need be kept in reserve.
        "ack_emulation": False,
        **retrying,
    }


def broker_trouble(url: str, error: BaseException) -> str:
    cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    if password := urlsplit(url).password:
        cause = cause.replace(password, "***").replace(unquote(password), "***")
    return f"The broker {broker_label(url)} cannot be reached: {cause}."
