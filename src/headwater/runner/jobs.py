"""Performing the one job of a forked process, and reporting how it went."""

import os
from collections.abc import Mapping
from typing import Any

from headwater.model.jobs import Job, JobReport, Outcome, RunCallback, RunTask, TaskReport
from headwater.runner import job_log, questions
from headwater.runner.callbacks import perform_callback
from headwater.runner.task_attempt import Attempt
from headwater.sdk import channel
from headwater.sdk.context import DAG_ID_VARIABLE, TASK_ID_VARIABLE
from headwater.sdk.logs import task_logger


def perform(job: Job, dags: Mapping[str, Any]) -> bool:
    """Whether it was a task, and ended in good order."""
    if not isinstance(job, RunTask | RunCallback):
        dag = dags.get(job.dag_id)
        channel.ask(questions.answer(job, dag) if dag else JobReport(_gone(job.dag_id)))
        return False
    job_log.open_log(job.log_path)
    try:
        if isinstance(job, RunTask):
            return _perform_task(job, dags.get(job.run.dag_id))
        _perform_callback(job, dags.get(job.run.dag_id))
        return False
    finally:
        job_log.flush()
        job_log.blot_out_secrets(job.log_path)


def _gone(dag_id: str) -> str:
    return f"Its file no longer defines the DAG '{dag_id}'."


def _perform_task(job: RunTask, dag: Any) -> bool:
    dag_id, task_id = job.run.dag_id, job.instance.task_id
    task = None if dag is None else dag.task_dict.get(task_id)
    if task is None:
        reason = _gone(dag_id) if dag is None else f"The DAG no longer has the task '{task_id}'."
        task_logger().error(reason)
        channel.ask(TaskReport(Outcome.FAILED, reason))
        return False
    os.environ.update({DAG_ID_VARIABLE: dag_id, TASK_ID_VARIABLE: task_id})
    return Attempt(job, dag, task).perform()


def _perform_callback(job: RunCallback, dag: Any) -> None:
    error = _gone(job.run.dag_id) if dag is None else perform_callback(job, dag)
    job_log.flush()
    channel.ask(JobReport(error))
