"""Sending e-mail, by the project's `[smtp]` settings and its SMTP connection."""

import contextlib
import mimetypes
import re
import smtplib
import ssl
from collections.abc import Iterable, Mapping
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import Any, NamedTuple

from headwater.sdk.classes import import_string
from headwater.sdk.connections import Connection
from headwater.sdk.exceptions import AirflowException, AirflowNotFoundException
from headwater.sdk.logs import task_logger
from headwater.sdk.masking import mask_secret
from headwater.sdk.project_settings import airflow_flag, airflow_setting

Addresses = str | Iterable[str] | None


class _Server(NamedTuple):
    host: str
    port: int
    ssl: bool
    starttls: bool
    verified: bool
    login: str | None
    password: str | None
    sender: str
    timeout_seconds: float
    tries: int


def get_email_address_list(addresses: Addresses) -> list[str]:
    if isinstance(addresses, str):
        return [part.strip() for part in re.split("[,;]", addresses) if part.strip()]
    return list(addresses or ())


def send_email(to: Addresses, subject: str, html_content: str, *args: Any, **kwargs: Any) -> None:
    """By the function that `[email] email_backend` names, or else by `send_email_smtp`."""
    backend = airflow_setting("email", "email_backend")
    own = backend in ("", "airflow.utils.email.send_email_smtp")
    (send_email_smtp if own else import_string(backend))(to, subject, html_content, *args, **kwargs)


def send_email_smtp(
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    dryrun: bool = False,
    cc: Addresses = None,
    bcc: Addresses = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    conn_id: str | None = None,
    custom_headers: Mapping[str, Any] | None = None,
    from_email: str | None = None,
) -> None:
    message, recipients = build_mime_message(
        None, to, subject, html_content, files, cc, bcc, mime_subtype, mime_charset, custom_headers
    )
    if dryrun:
        return
    server = _server(conn_id or airflow_setting("email", "email_conn_id", "smtp_default"))
    message["From"] = from_email or server.sender
    with _connect(server) as client:
        client.send_message(message, to_addrs=recipients)
    task_logger().info("Sent '%s' to %s.", message["Subject"], ", ".join(recipients))


def build_mime_message(
    mail_from: str | None,
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    cc: Addresses = None,
    bcc: Addresses = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    custom_headers: Mapping[str, Any] | None = None,
) -> tuple[EmailMessage, list[str]]:
    """The message, and all who are to get it."""
    shown = {"To": get_email_address_list(to), "CC": get_email_address_list(cc)}
    recipients = [*shown["To"], *shown["CC"], *get_email_address_list(bcc)]
    message = _message(html_content, files or (), mime_subtype, mime_charset)
    message["Subject"] = " ".join(subject.splitlines())
    for name, addresses in shown.items():
        if addresses:
            message[name] = ", ".join(addresses)
    for name, value in (custom_headers or {}).items():
        message[name] = str(value)
    if mail_from:
        message["From"] = mail_from
    return message, recipients


def _message(html: str, files: Iterable[str], subtype: str, charset: str) -> EmailMessage:
    message = EmailMessage()
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain="headwater")
    message.set_content(html, subtype="html", charset=charset)
    message.make_mixed()
    for path in map(Path, files):
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        main, _, sub = kind.partition("/")
        message.add_attachment(
            path.read_bytes(), maintype=main, subtype=sub, filename=path.name, cid=f"<{path.name}>"
        )
    message.set_type(f"multipart/{subtype}")
    return message


def _server(conn_id: str) -> _Server:
    """The `[smtp]` host wins over the connection's, unless it is the stock `localhost`."""
    connection = Connection(conn_id)
    with contextlib.suppress(AirflowNotFoundException):
        connection = Connection.get(conn_id)
    extra = connection.extra_dejson
    stated_host = airflow_setting("smtp", "smtp_host")
    if stated_host and not (connection.host and stated_host == "localhost"):
        host, port = stated_host, int(airflow_setting("smtp", "smtp_port", "25"))
        use_ssl = airflow_flag("smtp", "smtp_ssl", False)
        starttls = airflow_flag("smtp", "smtp_starttls", True)
    elif connection.host:
        host, port = connection.host, connection.port or 465
        use_ssl = not _is_on(extra.get("disable_ssl")) and port not in (25, 587)
        starttls = not _is_on(extra.get("disable_tls"))
    else:
        raise AirflowException(
            "No mail server is set. Set smtp_host in the [smtp] section of airflow.cfg "
            f"(or AIRFLOW__SMTP__SMTP_HOST), or add the connection '{conn_id}'."
        )
    password = connection.password or airflow_setting("smtp", "smtp_password")
    mask_secret(password)
    sender = airflow_setting("email", "from_email") or extra.get("from_email")
    return _Server(
        host,
        port,
        use_ssl,
        starttls and not use_ssl,
        verified=extra.get("ssl_context", airflow_setting("email", "ssl_context")) != "none",
        login=connection.login or airflow_setting("smtp", "smtp_user"),
        password=password,
        sender=sender or airflow_setting("smtp", "smtp_mail_from", "headwater@localhost"),
        timeout_seconds=float(
            extra.get("timeout") or airflow_setting("smtp", "smtp_timeout", "30")
        ),
        tries=int(extra.get("retry_limit") or airflow_setting("smtp", "smtp_retry_limit", "5")),
    )


def _is_on(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def _connect(server: _Server) -> smtplib.SMTP:
    """Only connecting is tried again, so that no message goes out twice."""
    for _ in range(server.tries - 1):
        with contextlib.suppress(smtplib.SMTPServerDisconnected):
            return _open(server)
    return _open(server)


def _open(server: _Server) -> smtplib.SMTP:
    context = ssl.create_default_context() if server.verified else None
    address = (server.host, server.port)
    client = (
        smtplib.SMTP_SSL(*address, timeout=server.timeout_seconds, context=context)
        if server.ssl
        else smtplib.SMTP(*address, timeout=server.timeout_seconds)
    )
    if server.starttls:
        client.starttls(context=context)
    if server.login and server.password:
        client.login(server.login, server.password)
    return client
