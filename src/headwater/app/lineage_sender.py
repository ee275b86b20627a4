"""The process that posts OpenLineage events: `python -m headwater.app.lineage_sender`.

Its settings are the first line of standard input, and each further line is a milestone.
"""

import logging
import os
import signal
import sys
from contextlib import closing
from importlib.metadata import version
from typing import Any

from msgspec.structs import replace
from openlineage.client import event_v2 as spec
from openlineage.client.facet_v2 import (
    error_message_run,
    job_type_job,
    nominal_time_run,
    parent_run,
)
from openlineage.client.transport.http import ApiKeyTokenProvider, HttpConfig, HttpTransport

from headwater.app.json_logs import log_as_json
from headwater.app.stores import open_store
from headwater.model.base import decode
from headwater.model.errors import HeadwaterError
from headwater.model.lineage import Milestone
from headwater.model.settings import Settings
from headwater.operations.lineage import inputs_and_outputs
from headwater.rules.lineage import dataset_name, run_uuid
from headwater.store.database import Database

_PRODUCER = f"pkg:pypi/headwater@{version('headwater')}"
_MAX_OPEN_RUNS = 10_000

_log = logging.getLogger("headwater.lineage")


class Sender:
    def __init__(self, settings: Settings, database: Database) -> None:
        config = HttpConfig(url=f"{settings.openlineage_url}/")
        if settings.openlineage_api_key:
            config.auth = ApiKeyTokenProvider({"api_key": settings.openlineage_api_key})
        self._transport = HttpTransport(config)
        self._namespace, self._database = settings.openlineage_namespace, database
        self._open_tries: dict[int, dict[str, Milestone]] = {}
        self._is_failing = False

    def take(self, milestone: Milestone) -> None:
        """A try that wakes does not start again, and one that its run outlasts is aborted."""
        if milestone.task is not None:
            tries = self._open_tries.setdefault(milestone.dag_run_id, {})
            name = run_uuid(self._namespace, milestone, milestone.task)
            if milestone.transition != "START":
                tries.pop(name, None)
            elif tries.setdefault(name, milestone) is not milestone:
                return
        elif milestone.transition != "START":
            for start in self._open_tries.pop(milestone.dag_run_id, {}).values():
                self._send(replace(start, transition="ABORT", at=milestone.at))
        if len(self._open_tries) > _MAX_OPEN_RUNS:
            del self._open_tries[next(iter(self._open_tries))]
        self._send(milestone)

    def _send(self, milestone: Milestone) -> None:
        try:
            self._transport.emit(self._event(milestone))
        except (OSError, HeadwaterError) as error:
            if not self._is_failing:
                # The error's text holds the URL, which may hold a login.
                status = getattr(getattr(error, "response", None), "status_code", None)
                cause = f"HTTP {status}" if status else type(error).__name__
                _log.warning("OpenLineage events are being lost (%s). See openlineage_url.", cause)
            self._is_failing = True
        else:
            if self._is_failing:
                _log.warning("OpenLineage events are being accepted again.")
            self._is_failing = False

    def _event(self, milestone: Milestone) -> spec.RunEvent:
        with self._database.read() as tx:
            inputs, outputs = inputs_and_outputs(tx, milestone)
        namespace, task = self._namespace, milestone.task
        name = f"{milestone.dag_id}.{task.task_id}" if task else milestone.dag_id
        kind = job_type_job.JobTypeJobFacet("BATCH", "HEADWATER", "TASK" if task else "DAG")
        return spec.RunEvent(
            eventType=spec.RunState(milestone.transition),
            eventTime=milestone.at.isoformat(),
            run=spec.Run(run_uuid(namespace, milestone, task), self._run_facets(milestone)),
            job=spec.Job(namespace, name, {"jobType": kind}),
            inputs=[spec.InputDataset(*dataset_name(uri, namespace)) for uri in inputs],
            outputs=[spec.OutputDataset(*dataset_name(uri, namespace)) for uri in outputs],
        )

    def _run_facets(self, milestone: Milestone) -> dict[str, Any]:
        facets: dict[str, Any] = {}
        if milestone.task:
            run = parent_run.Run(run_uuid(self._namespace, milestone, None))
            job = parent_run.Job(self._namespace, milestone.dag_id)
            facets["parent"] = parent_run.ParentRunFacet(run, job)
        if interval := milestone.interval:
            times = (interval.start.isoformat(), interval.end.isoformat())
            facets["nominalTime"] = nominal_time_run.NominalTimeRunFacet(*times)
        if reason := milestone.reason:
            facets["errorMessage"] = error_message_run.ErrorMessageRunFacet(reason, "python")
        return facets


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()
    if not (first := sys.stdin.buffer.readline()):
        return
    settings: Settings = decode(first, Settings)
    if settings.log_format == "json":
        log_as_json()
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    spec.set_producer(_PRODUCER)
    with closing(open_store(settings)) as database:
        sender = Sender(settings, database)
        for line in sys.stdin.buffer:
            # Orphaned, it could spend an hour offering what is in the pipe to a dead receiver.
            if os.getppid() != parent or not line.endswith(b"\n"):
                return
            sender.take(decode(line, Milestone))


if __name__ == "__main__":
    main()
