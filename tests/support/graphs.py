"""Looking at a DAG that a test builds in its own process."""

import contextlib
from types import SimpleNamespace

from headwater.model.dialects import Dialect, DialectChoice
from headwater.model.settings import RunnerSettings
from headwater.sdk import channel, findings
from headwater.sdk.describe import describe


def edges(dag):
    return {f"{task.task_id}>{after}" for task in dag.tasks for after in task.downstream_task_ids}


def described(dag, dialect=Dialect.V3_4):
    return describe(dag, dag.fileloc.rpartition("/")[2], DialectChoice(dialect))


def tasks_of(dag, dialect=Dialect.V3_4):
    return {task.task_id: task for task in described(dag, dialect).tasks}


def findings_of(dag):
    """What describing `dag` reports, with what building it did."""
    described(dag)
    return [finding for finding in findings.take() if finding.dag_id == dag.dag_id]


@contextlib.contextmanager
def airflow_config(**sections):
    settings = RunnerSettings("/dags", "/", airflow_config=sections)
    channel.connect(SimpleNamespace(settings=settings))
    try:
        yield
    finally:
        channel.connect(None)
