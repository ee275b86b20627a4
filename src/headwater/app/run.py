"""Running one DAG once, and all that it sets off, in a scratch store."""

import re
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from datetime import UTC, date, datetime
from typing import Any

from msgspec.structs import replace

from headwater.app.borrowing import Lender
from headwater.app.signals import stop_requests
from headwater.executors.local import LocalExecutor
from headwater.model.base import Record
from headwater.model.happenings import Happening
from headwater.model.notices import Loaded, Notice
from headwater.model.queries import TriggerRun
from headwater.model.runs import Run, TaskInstance
from headwater.model.settings import Settings


class RunResult(Record, frozen=True):
    runs: list[tuple[Run, list[TaskInstance]]]
    """In the order of their making, so the one asked for is first."""


class _Pretending(LocalExecutor):
    """Tasks whose id matches the pattern succeed without being run."""

    def __init__(
        self, settings: Settings, only: str | None, pattern: re.Pattern[str] | None
    ) -> None:
        super().__init__(settings, watch=False, only=only)
        self._pattern = pattern

    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        return [self._amend(notice) for notice in super().wait(timeout_seconds, also)]

    def _amend(self, notice: Notice) -> Notice:
        if self._pattern is None or not isinstance(notice, Loaded):
            return notice
        matches = self._pattern.fullmatch
        dags = tuple(
            replace(
                dag,
                tasks=tuple(replace(t, inert=True) if matches(t.task_id) else t for t in dag.tasks),
            )
            for dag in notice.load.dags
        )
        return Loaded(replace(notice.load, dags=dags))


def run_once(
    settings: Settings,
    dag_id: str,
    *,
    conf: dict[str, Any],
    logical_date: datetime | None,
    listener: Callable[[Happening], None],
    only: str | None = None,
    mark_success: re.Pattern[str] | None = None,
    data_date: date | None = None,
) -> RunResult:
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="headwater-run-"))
        scratch = replace(settings, home=home, db_url=f"sqlite:///{home}/headwater.db")
        stops = stack.enter_context(stop_requests())
        executor = stack.enter_context(closing(_Pretending(scratch, only, mark_success)))
        # Imported only now, so that the runner's own imports go on meanwhile on another core.
        from headwater.app.rehearsal import Rehearsal

        rehearsal = stack.enter_context(
            closing(Rehearsal(scratch, executor, Lender(settings), stops, listener))
        )
        moment = logical_date or datetime.now(UTC)
        days = (data_date,) if data_date else ()
        request = TriggerRun(dag_id, None, moment, moment, conf, data_dates=days)
        return RunResult(rehearsal.play(request))
