"""Histories played by the real scheduler on a virtual clock, for the operations to look at."""

from datetime import UTC, date, datetime, timedelta

from headwater import DAG, BashOperator
from headwater.app.simulation import Simulation
from headwater.model.assets import ByUri
from headwater.model.cues import Cue
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome
from headwater.model.queries import GetRuns, TriggerRun
from headwater.operations import pause
from headwater.operations.trigger import trigger_run
from headwater.project.settings import load_settings
from headwater.rules.option_values import read_duration
from headwater.store import runs
from tests.support.described import load_of
from tests.support.stocked import day, invoke, invoke_json

START = datetime(2024, 3, 1, tzinfo=UTC) - timedelta(hours=1)


def dag(dag_id, schedule, *outlets, task=None, **more):
    """With one task, `work`."""
    with DAG(dag_id, schedule=schedule, auto_register=False, **more) as made:
        BashOperator(task_id="work", bash_command="", outlets=list(outlets), **(task or {}))
    return made


def daily(dag_id, *outlets, **more):
    """From 1 March 2024. The run at each midnight is for the day that then begins."""
    return dag(dag_id, "@daily", *outlets, start_date=day(1), **more)


class History:
    """It begins an hour before 1 March 2024, and a task takes a minute."""

    def __init__(self, dags):
        load = load_of(*dags)
        assert load.errors == ()
        self.simulation = Simulation(load_settings(None), [load], START, lambda _: None)
        self.database = self.simulation.database

    @property
    def now(self):
        return self.simulation.now

    def close(self):
        self.simulation.close()

    def wait(self, length="1h"):
        self.simulation.advance_to(self.now + read_duration(length))

    def until(self, number, hour=12):
        self.simulation.advance_to(day(number, hour))

    def cue(self, task, outcome=None, on=None, takes=None):
        when, length = on and date(2024, 3, on), takes and read_duration(takes)
        self.simulation.stage.add_cue(
            Cue(task, when, takes=length, outcome=outcome and Outcome[outcome.upper()])
        )

    def post(self, uri, on=None, **details):
        new = NewEvent(ByUri(uri), data_date=on and date(2024, 3, on), **details)
        event = self.simulation.post(new).event
        self.wait("1s")
        return event.id

    def change(self, operation):
        with self.database.write() as tx:
            result = operation(tx)
        self.wait("1s")
        return result

    def trigger(self, dag_id):
        return self.change(lambda tx: trigger_run(tx, TriggerRun(dag_id), self.now)).run

    def pause(self, dag_id):
        self.change(lambda tx: pause.pause_dag(tx, dag_id))

    def unpause(self, dag_id):
        def operation(tx):
            plan = pause.plan_unpause(tx, dag_id, None, self.now)
            pause.apply_unpause(tx, plan, self.now)
            return plan

        return self.change(operation)

    def runs(self, dag_id):
        with self.database.read() as tx:
            return sorted(runs.search_runs(tx, GetRuns(dag_id)), key=lambda run: run.id)

    def clears(self, dag_id):
        """How often each run has been run again."""
        return [run.clear_number for run in self.runs(dag_id)]

    def states(self, dag_id):
        return [run.state for run in self.runs(dag_id)]

    def text(self, *arguments, **options):
        """Commands go by the real clock, by which this scheduler's lease has long run out."""
        return invoke(*arguments, "--db", self._url, **options).output

    def command(self, *arguments):
        return invoke_json(*arguments, "--db", self._url)

    @property
    def _url(self):
        return f"sqlite:///{self.database.sqlite_file}"
