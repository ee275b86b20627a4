"""What `db clean` must spare for runs that are made or cleared once its plan is drawn up."""

from datetime import timedelta

from headwater.model.queries import GetRuns
from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.rules import retention
from headwater.rules.shapes import Shape
from headwater.store import dags, runs
from headwater.store.cleaning import runs as old_runs
from headwater.store.database import Transaction


class Latecomers:
    """A plan may wait for an answer, and take long to carry out."""

    def __init__(self, under_way: set[int], span: timedelta) -> None:
        self._known, self._span = set(under_way), span
        self._shapes: dict[int, Shape] = {}
        self.needed: set[int] = set()

    def notice(self, tx: Transaction) -> None:
        """Each is looked into once, so a call ahead of a write keeps the call within it short."""
        for dag_run_id in old_runs.unfinished_runs(tx) - self._known:
            self._known.add(dag_run_id)
            if run := runs.get_run(tx, dag_run_id):
                self._take_in(tx, run)

    def _take_in(self, tx: Transaction, run: Run) -> None:
        if run.version_id not in self._shapes:
            self._shapes[run.version_id] = Shape(dags.get_definition(tx, run.version_id))
        shape = self._shapes[run.version_id]
        for states in (None, (RunState.SUCCESS,)):
            last = GetRuns(run.dag_id, states=states, before=run.order_date, limit=1)
            self.needed.update(each.id for each in runs.search_runs(tx, last))
        catches_up = shape.definition.schedule.catchup_clock
        if shape.looks_back and (previous := runs.previous_run(tx, run, catches_up)):
            self.needed.add(previous.id)
        links = retention.sensor_links(shape.definition)
        sought = retention.sought_by_run(run.order_date, True, links, self._span)
        self.needed.update(old_runs.runs_sought(tx, list(sought)))
