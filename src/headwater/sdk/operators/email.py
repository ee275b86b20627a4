"""The operator that sends an e-mail, which Airflow 2 has in its core."""

from collections.abc import Sequence
from typing import Any

from headwater.sdk.context import Context
from headwater.sdk.email import send_email
from headwater.sdk.operator import BaseOperator


class EmailOperator(BaseOperator):
    """Sends by the project's SMTP settings, or by the Connection `conn_id`."""

    template_fields: Sequence[str] = ("to", "subject", "html_content", "files")
    template_ext: Sequence[str] = (".html",)

    def __init__(
        self,
        *,
        to: list[str] | str,
        subject: str,
        html_content: str,
        files: list[str] | None = None,
        cc: list[str] | str | None = None,
        bcc: list[str] | str | None = None,
        mime_subtype: str = "mixed",
        mime_charset: str = "utf-8",
        conn_id: str | None = None,
        custom_headers: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.subject = subject
        self.html_content = html_content
        self.files = files or []
        self.cc = cc
        self.bcc = bcc
        self.mime_subtype = mime_subtype
        self.mime_charset = mime_charset
        self.conn_id = conn_id
        self.custom_headers = custom_headers

    def execute(self, context: Context) -> None:
        names = ("files", "cc", "bcc", "mime_subtype", "mime_charset", "conn_id", "custom_headers")
        options = {name: getattr(self, name) for name in names}
        send_email(self.to, self.subject, self.html_content, **options)
