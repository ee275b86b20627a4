"""A simulation, with the verbs that a test wants."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from headwater.app.check import load_files
from headwater.app.simulation import Simulation
from headwater.model.assets import ByUri
from headwater.model.base import utc
from headwater.model.cues import Cue
from headwater.model.errors import InvalidError
from headwater.model.events import Event, NewEvent
from headwater.model.explanations import Explanation
from headwater.model.happenings import Happening
from headwater.model.jobs import Outcome
from headwater.model.queries import GetRuns, TriggerRun
from headwater.model.runs import Run
from headwater.operations import lookup, pause
from headwater.operations.explain import explain_dag
from headwater.operations.trigger import trigger_run
from headwater.project.layout import only_file
from headwater.project.settings import load_settings
from headwater.rules.dates import read_day, read_moment
from headwater.rules.event_details import read_version
from headwater.rules.option_values import read_duration
from headwater.store import deliveries, runs, tasks

Moment = datetime | date | str
Duration = timedelta | str


@dataclass(frozen=True)
class PlayedRun:
    """It also has every attribute of its `run`, such as `state`, `data_date` and `start_date`."""

    run: Run
    events: tuple[Event, ...]
    """Its triggering events, oldest first."""
    tasks: dict[str, str]
    """Each task's state."""

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "run"), name)


class Player:
    """Times without a zone are UTC. After each call, all that is due by then has happened."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        start: Moment = "2030-01-01",
        *,
        task_time: Duration = "1m",
        catch_up: bool = False,
    ) -> None:
        settings = load_settings(Path(path))
        loads = load_files(settings, only_file(Path(path)))
        if errors := [error for load in loads for error in load.errors]:
            lines = (f"{error.file}:{error.line or 1}: {error.message}" for error in errors)
            raise InvalidError("\n".join(["The DAGs do not load.", *lines]))
        self.happenings: list[Happening] = []
        self._simulation = Simulation(
            settings,
            loads,
            _moment(start),
            self.happenings.append,
            task_time=_duration(task_time),
            catch_up=catch_up,
        )

    @property
    def now(self) -> datetime:
        return self._simulation.now

    def close(self) -> None:
        self._simulation.close()

    def advance(self, by: Duration) -> None:
        self._simulation.advance_to(self.now + _duration(by))

    def advance_to(self, moment: Moment) -> None:
        self._simulation.advance_to(_moment(moment))

    def emit(
        self,
        asset: str,
        extra: dict[str, Any] | None = None,
        *,
        data_date: date | str | None = None,
        version: str | int | None = None,
        partition_key: str | None = None,
    ) -> Event:
        """An event from outside, on an asset given by its URI or its name."""
        new = NewEvent(
            ByUri(asset),
            extra=extra or {},
            data_date=_day(data_date),
            version=read_version(version),
            partition_key=partition_key,
        )
        event = self._simulation.post(new).event
        self._settle()
        return event

    def trigger(
        self, dag_id: str, logical_date: Moment | None = None, conf: dict[str, Any] | None = None
    ) -> None:
        moment = self.now if logical_date is None else _moment(logical_date)
        with self._simulation.database.write() as tx:
            made = trigger_run(tx, TriggerRun(dag_id, None, moment, moment, conf or {}), self.now)
        if made.outcome == "exists":
            raise InvalidError(f"DAG {dag_id!r} already has a run for {moment.isoformat()}.")
        self._settle()

    def pause(self, dag_id: str) -> None:
        with self._simulation.database.write() as tx:
            pause.pause_dag(tx, dag_id)
        self._settle()

    def unpause(self, dag_id: str) -> None:
        with self._simulation.database.write() as tx:
            pause.apply_unpause(tx, pause.plan_unpause(tx, dag_id, None, self.now), self.now)
        self._settle()

    def delay(self, task: str, takes: Duration, *, on: date | str | None = None) -> None:
        """From now on the task takes this long. `task` is `dag_id` or `dag_id.task_id`."""
        self._simulation.stage.add_cue(Cue(task, _day(on), takes=_duration(takes)))

    def fail(self, task: str, *, on: date | str | None = None, tries: int | None = None) -> None:
        self._simulation.stage.add_cue(Cue(task, _day(on), outcome=Outcome.FAILED, tries=tries))

    def skip(self, task: str, *, on: date | str | None = None) -> None:
        self._simulation.stage.add_cue(Cue(task, _day(on), outcome=Outcome.SKIPPED))

    def succeed(
        self,
        task: str,
        *,
        on: date | str | None = None,
        extra: dict[str, Any] | None = None,
        version: str | int | None = None,
    ) -> None:
        """From now on the task succeeds, and its events carry this extra and version."""
        text = read_version(version)
        cue = Cue(task, _day(on), outcome=Outcome.SUCCESS, extra=extra, version=text)
        self._simulation.stage.add_cue(cue)

    def runs(self, dag_id: str) -> list[PlayedRun]:
        """In the order in which they were made."""
        with self._simulation.database.read() as tx:
            lookup.require_dag(tx, dag_id)
            return [
                PlayedRun(
                    run,
                    tuple(deliveries.triggering_events(tx, run.id)),
                    {each.task_id: each.state.value for each in tasks.list_instances(tx, run.id)},
                )
                for run in sorted(runs.search_runs(tx, GetRuns(dag_id)), key=lambda run: run.id)
            ]

    def why(self, dag_id: str) -> Explanation:
        return explain_dag(self._simulation.database, dag_id, self.now)

    def _settle(self) -> None:
        self._simulation.advance_to(self.now)


def _moment(value: Moment) -> datetime:
    if isinstance(value, datetime):
        return utc(value if value.tzinfo else value.replace(tzinfo=UTC))
    return read_moment(str(value), datetime.now(UTC))


def _day(value: date | str | None) -> date | None:
    """A time counts as the day that it is written with, whatever its zone."""
    return None if value is None else read_day(str(value), datetime.now(UTC).date())


def _duration(value: Duration) -> timedelta:
    return value if isinstance(value, timedelta) else read_duration(value)
