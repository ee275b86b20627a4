"""The e-mail that tells a task's owners of a failed try."""

import html
import os
from pathlib import Path

from headwater.sdk.context import Context
from headwater.sdk.email import send_email
from headwater.sdk.masking import mask_text
from headwater.sdk.project_settings import airflow_setting
from headwater.sdk.templating import environment, render_text

_SUBJECT = (
    "{{ ti.dag_id }}.{{ ti.task_id }} "
    "{{ 'failed' if ti.state == 'failed' else 'failed, and will be retried' }}"
)
_BODY = """\
<p>Try {{ try_number }} of {{ max_tries + 1 }} of <b>{{ ti.task_id | e }}</b> failed,
in run {{ ti.run_id | e }} of {{ ti.dag_id | e }}.</p>
<p>{{ exception_html }}</p>
<p><a href="{{ ti.log_url | e }}">Read its log</a></p>
"""


def send_failure_mail(context: Context) -> None:
    ti = context["ti"]
    error = mask_text(str(context.get("exception", "")))
    scope = Context(
        context,
        exception_html=html.escape(error).replace("\n", "<br>"),
        try_number=ti.try_number,
        max_tries=ti.max_tries,
    )
    env = environment(context["dag"] if _has_own_templates() else None, native=False)
    subject = render_text(_template("subject_template") or _SUBJECT, scope, env)
    body = render_text(_template("html_content_template") or _BODY, scope, env)
    send_email(ti.task.email, mask_text(subject), mask_text(body))


def _has_own_templates() -> bool:
    """Ours must not be read with the delimiters that a DAG may have chosen for its own."""
    return bool(_template("subject_template") and _template("html_content_template"))


def _template(setting: str) -> str | None:
    stated = airflow_setting("email", setting)
    return Path(os.path.expandvars(stated)).read_text() if stated else None
