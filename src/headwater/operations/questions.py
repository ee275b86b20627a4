"""Asking a DAG file one question from outside the scheduler, as a backfill does of a timetable."""

import os
import time
from contextlib import closing

from headwater.executors.protocol import Code
from headwater.model.errors import HeadwaterError
from headwater.model.jobs import Job, JobReport, TaskReport, TriggerFired
from headwater.model.notices import Asked, Exited, Forked, NotForked
from headwater.model.settings import Settings
from headwater.operations.answers import answer
from headwater.store.database import Database

_TICKET = 1


def ask(settings: Settings, database: Database, file: str, job: Job) -> JobReport:
    # Few servers ever need it, and it would cost each some megabytes.
    from headwater.executors.local import LocalExecutor

    if not os.path.isfile(path := os.path.join(settings.runner.dags_folder, file)):
        return JobReport(error=f"{path} is not on this machine. Ask where the DAG files are")
    patience_seconds = 2 * settings.import_timeout_seconds
    deadline = time.monotonic() + patience_seconds
    with closing(LocalExecutor(settings, watch=False, only=file)) as executor:
        executor.fork(_TICKET, Code(file))
        while time.monotonic() < deadline:
            for notice in executor.wait(0.1):
                match notice:
                    case Forked():
                        executor.send(_TICKET, job)
                    case NotForked():
                        return JobReport(error=notice.reason)
                    case Exited():
                        return JobReport(error=f"its process {notice.how}")
                    case Asked(question=JobReport() as report):
                        return report
                    case Asked():
                        _serve(database, notice)
    return JobReport(error=f"it gave no answer within {patience_seconds:g} s")


def _serve(database: Database, asked: Asked) -> None:
    if isinstance(asked.question, TaskReport | JobReport | TriggerFired):
        return
    try:
        with database.write() as tx:
            result = answer(tx, asked.question)
    except HeadwaterError as error:
        result = error
    asked.reply(result)
