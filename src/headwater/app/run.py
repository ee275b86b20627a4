"""Running one DAG once, and all that it sets off, in a scratch store."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from headwater.app.borrowing import Lender
from headwater.app.signals import stop_requests
from headwater.executors.local import LocalExecutor
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.happenings import Happening
from headwater.model.notices import Loaded, Notice
from headwater.model.queries import TriggerRun
from headwater.model.runs import Run, TaskInstance
from headwater.model.settings import Settings

if TYPE_CHECKING:
    from headwater.app.rehearsal import Rehearsal

_Executor = TypeVar("_Executor", bound=LocalExecutor)


class RunResult(Record, frozen=True):
    runs: list[tuple[Run, list[TaskInstance]]]
    """In the order of their making, so the one asked for is first."""


class AmendingExecutor(LocalExecutor):
    """Changes each DAG's definition before the scheduler sees it."""

    def amend(self, dag: DagDefinition) -> DagDefinition:
        raise NotImplementedError

    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        return [
            Loaded(replace(notice.load, dags=tuple(map(self.amend, notice.load.dags))))
            if isinstance(notice, Loaded)
            else notice
            for notice in super().wait(timeout_seconds, also)
        ]


class _Pretending(AmendingExecutor):
    """Tasks whose id matches the pattern succeed without being run."""

    def __init__(
        self, settings: Settings, only: str | None, pattern: re.Pattern[str] | None
    ) -> None:
        super().__init__(settings, watch=False, only=only)
        self._pattern = pattern

    def amend(self, dag: DagDefinition) -> DagDefinition:
        if self._pattern is None:
            return dag
        matches = self._pattern.fullmatch
        tasks = tuple(replace(t, inert=True) if matches(t.task_id) else t for t in dag.tasks)
        return replace(dag, tasks=tasks)


@contextmanager
def rehearsing(
    settings: Settings,
    make_executor: Callable[[Settings], _Executor],
    listener: Callable[[Happening], None],
) -> Iterator[tuple["Rehearsal", _Executor]]:
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="headwater-run-"))
        scratch = replace(settings, home=home, db_url=f"sqlite:///{home}/headwater.db")
        stops = stack.enter_context(stop_requests())
        executor = stack.enter_context(closing(make_executor(scratch)))
        # Imported only now, so that the runner's own imports go on meanwhile on another core.
        from headwater.app.rehearsal import Rehearsal

        with closing(Rehearsal(scratch, executor, Lender(settings), stops, listener)) as rehearsal:
            yield rehearsal, executor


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
    with rehearsing(settings, lambda s: _Pretending(s, only, mark_success), listener) as (play, _):
        moment = logical_date or datetime.now(UTC)
        days = (data_date,) if data_date else ()
        request = TriggerRun(dag_id, None, moment, moment, conf, data_dates=days)
        return RunResult(play.play(request))
