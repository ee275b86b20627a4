"""`trigger_dag`: starts a run of another DAG from a task's own code."""

import json
from datetime import datetime
from typing import Any

from headwater.model.base import utc
from headwater.model.errors import NotFoundError
from headwater.model.queries import TriggerRun
from headwater.sdk import channel, timezone
from headwater.sdk.dag_run import DagRun
from headwater.sdk.exceptions import DagNotFound, DagRunAlreadyExists


def trigger_dag(
    dag_id: str,
    run_id: str | None = None,
    conf: dict[str, Any] | str | None = None,
    execution_date: datetime | None = None,
    replace_microseconds: bool = True,
    *,
    logical_date: datetime | None = None,
) -> DagRun:
    moment = utc(logical_date or execution_date or timezone.utcnow())
    if replace_microseconds:
        moment = moment.replace(microsecond=0)
    values = json.loads(conf) if isinstance(conf, str) else conf
    try:
        triggered = channel.ask(TriggerRun(dag_id, run_id, moment, conf=values or {}))
    except NotFoundError as error:
        raise DagNotFound(str(error)) from None
    if triggered.outcome == "exists":
        raise DagRunAlreadyExists(
            f"DAG {dag_id!r} already has the run {triggered.run.run_id!r}. "
            "Give another run_id and logical date."
        )
    return DagRun(triggered.run)
