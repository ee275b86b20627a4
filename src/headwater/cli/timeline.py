"""What `simulate` prints."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, tzinfo

from headwater.app.simulation import Simulation
from headwater.cli.live import Narrator
from headwater.cli.output import Output, Row
from headwater.cli.shapes import run_row
from headwater.cli.wording import elapsed, some_of
from headwater.model import happenings
from headwater.model.events import Event
from headwater.model.findings import LoadError
from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.operations.explain import explain_dag
from headwater.rules.phrases import counted
from headwater.store.deliveries import pending_inputs

_TOLD_BY_THE_RUN = (happenings.FileChanged, happenings.TaskStarted, happenings.TaskEnded)


class Timeline:
    """A line for each run, at its start, and for whatever else is out of the ordinary."""

    def __init__(self, out: Output, zone: tzinfo | None) -> None:
        self._out, self._zone = out, zone
        self._runs: dict[int, Run] = {}
        self._events: dict[int, tuple[Event, ...]] = {}
        self._order: list[int | happenings.Happening] = []
        self._listeners: set[str] = set()

    def hear(self, happening: happenings.Happening) -> None:
        if isinstance(happening, happenings.RunStarted):
            self._order.append(happening.run.id)
            self._events[happening.run.id] = happening.events
        if isinstance(happening, happenings.RunStarted | happenings.RunEnded):
            self._runs[happening.run.id] = happening.run
        elif isinstance(happening, happenings.EventRecorded):
            self._listeners.update(happening.delivered_to)
            if happening.dropped_for or happening.event.source_dag_id is None:
                self._order.append(happening)
        elif not isinstance(happening, _TOLD_BY_THE_RUN):
            self._order.append(happening)

    def show(self, simulation: Simulation, errors: Sequence[LoadError]) -> None:
        waiting = self._waiting(simulation)
        if self._out.for_programs:
            runs = [self._row(run) for run in self._runs.values()]
            others = [
                {"type": type(each).__name__, "at": each.at, "text": self._told(each)}
                for each in self._order
                if not isinstance(each, int)
            ]
            notes = {"waiting": waiting, "notes": simulation.notes, "errors": errors}
            self._out.document({"runs": runs, "happenings": others, **notes})
            return
        width = max((len(run.dag_id) for run in self._runs.values()), default=0)
        self._out.say("\n".join(self._line(each, width) for each in self._order))
        counts = Counter(run.state for run in self._runs.values())
        states = "".join(f", {count} {state}" for state, count in counts.most_common())
        self._out.say(f"\n{counted(len(self._runs), 'run')}{states}.")
        for each in waiting:
            self._out.say(f"At the end, {each['dag_id']}: {each['reason']}", "yellow")
        for note in simulation.notes:
            self._out.say(f"Note: {note}", "yellow")

    def _waiting(self, simulation: Simulation) -> list[Row]:
        with simulation.database.read() as tx:
            held = {dag_id for dag_id in self._listeners if pending_inputs(tx, dag_id)}
        held.update(run.dag_id for run in self._runs.values() if run.state is RunState.RUNNING)
        explained = (
            explain_dag(simulation.database, each, simulation.now) for each in sorted(held)
        )
        return [{"dag_id": e.dag_id, "reason": e.reason, "missing": e.missing} for e in explained]

    def _row(self, run: Run) -> Row:
        return run_row(run) | {
            "data_dates": [day.isoformat() for day in run.data_dates],
            "missing_assets": run.missing_assets,
            "triggered_by": [event.asset.uri for event in self._events.get(run.id, ())],
        }

    def _stamp(self, at: datetime) -> str:
        return f"{at.astimezone(self._zone):%a %Y-%m-%d %H:%M:%S}"

    def _told(self, happening: happenings.Happening) -> str:
        lines: list[str] = []
        narrator = Narrator(lines.append, every_task=False, colour=False)
        narrator.stamp = self._stamp
        narrator(happening)
        return "".join(lines).rstrip()

    def _line(self, entry: int | happenings.Happening, width: int) -> str:
        if not isinstance(entry, int):
            return self._told(entry)
        run, events = self._runs[entry], self._events[entry]
        parts = [f"after {some_of(dict.fromkeys(e.asset.name for e in events))}" if events else ""]
        if len(events) > 1:
            parts.append(f"{len(events)} events")
        if run.missing_assets:
            parts.append(f"without {some_of(run.missing_assets)}")
        if run.data_dates:
            parts.insert(0, f"for {some_of(day.isoformat() for day in run.data_dates)}")
        if run.state is RunState.FAILED and run.reason:
            parts.append(run.reason)
        head = (
            f"{self._stamp(run.start_date or run.run_after)} {run.state:<8}  {run.dag_id:<{width}}"
        )
        return (
            f"{head}  {elapsed(run.start_date, run.end_date):>11}  {'; '.join(filter(None, parts))}"
        )
