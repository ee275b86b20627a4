"""What OpenLineage calls our runs, tries and assets."""

import json
import uuid
from datetime import datetime
from urllib.parse import urlsplit

from headwater.model.happenings import Happening, RunEnded, RunStarted, TaskEnded, TaskStarted
from headwater.model.lineage import Milestone, TaskTry, Transition
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunState, TaskState

_ENDINGS: dict[TaskState, Transition] = {
    TaskState.SUCCESS: "COMPLETE",
    TaskState.SKIPPED: "COMPLETE",
    TaskState.FAILED: "FAIL",
    TaskState.UP_FOR_RETRY: "FAIL",
}
_MAX_REASON_CHARS = 1000
_DATABASES = frozenset({"postgres", "mysql", "mssql", "trino", "snowflake", "redshift"})
_FILE_SYSTEMS = frozenset({"file", "hdfs", "dbfs"})


def milestone_of(happening: Happening) -> Milestone | None:
    """A try that is deferred or rescheduled has not ended."""
    match happening:
        case RunStarted(at, run):
            return _milestone("START", at, run)
        case RunEnded(at, run):
            return _milestone("COMPLETE" if run.state is RunState.SUCCESS else "FAIL", at, run)
        case TaskStarted(at, run, instance):
            return _milestone("START", at, run, instance)
        case TaskEnded(at, run, instance) if instance.state in _ENDINGS:
            return _milestone(_ENDINGS[instance.state], at, run, instance)
    return None


def _milestone(
    transition: Transition, at: datetime, run: Run, instance: TaskInstance | None = None
) -> Milestone:
    task = None
    if instance is not None:
        place = (instance.task_id, instance.map_index, instance.iteration, instance.try_number)
        task = TaskTry(*place, succeeded=instance.state is TaskState.SUCCESS)
    reason = (instance or run).reason if transition == "FAIL" else None
    which = (run.id, run.dag_id, run.run_id, run.version_id, run.start_date, run.interval)
    return Milestone(transition, at, *which, task, reason and reason[:_MAX_REASON_CHARS])


def run_uuid(namespace: str, milestone: Milestone, task: TaskTry | None) -> str:
    """Derived, so that an end after a restart matches its start. A cleared run gets a new one."""
    began = milestone.run_began and milestone.run_began.timestamp()
    place = task and (task.task_id, task.map_index, task.iteration, task.try_number)
    name = json.dumps([namespace, milestone.dag_id, milestone.run_id, began, place])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def dataset_name(uri: str, namespace: str) -> tuple[str, str]:
    """Namespace and name by OpenLineage's conventions, so that other tools' events meet ours."""
    parts = urlsplit(uri)
    if not parts.scheme or parts.query:
        return namespace, uri
    host, path = parts.netloc.rpartition("@")[2], parts.path.strip("/")
    if parts.scheme == "bigquery":
        return "bigquery", ".".join(filter(None, [host, *path.split("/")]))
    scheme = {"gcs": "gs", "s3a": "s3", "s3n": "s3"}.get(parts.scheme, parts.scheme)
    source = f"{scheme}://{host}" if host else scheme
    if scheme in _FILE_SYSTEMS:
        return source, parts.path or "/"
    return source, (path.replace("/", ".") if scheme in _DATABASES else path) or "/"
