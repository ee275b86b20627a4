"""A leader that freezes between a commit and its effects."""

import contextlib
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from headwater.executors.virtual import VirtualExecutor
from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.errors import DeposedError, UnavailableError
from headwater.model.loading import FileLoad
from headwater.model.queries import TriggerRun
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.answers import answer
from headwater.operations.trigger import trigger_run
from headwater.scheduler.candidacy import Candidacy
from headwater.scheduler.loop import Scheduler
from headwater.store import schedulers

START = datetime(2030, 1, 1, tzinfo=UTC)
LOAD = FileLoad("d.py", (DagDefinition("d", "d.py", (TaskDefinition("t"),)),))


class Leader:
    """`when_frozen` is called just after the commit that marks its one task as running."""

    def __init__(self, database, home):
        self.database, self.seconds, self.jobs = database, 0.0, []
        self.candidacy = Candidacy(database, 3.0, lambda: self.seconds)
        self.candidacy.beat()
        executor = VirtualExecutor([LOAD], START, lambda _, job: self.jobs.append(job))
        settings = Settings(home, "", RunnerSettings(home, home), unpause=True)
        self.scheduler = Scheduler(
            settings,
            database,
            executor,
            answer,
            [].append,
            clock=lambda: executor.now,
            candidacy=self.candidacy,
        )
        self.scheduler.step()
        with database.write() as tx:
            trigger_run(tx, TriggerRun("d"), START)

    def run(self, monkeypatch, when_frozen):
        write = self.database.write

        @contextlib.contextmanager
        def freezing():
            with write() as tx:
                yield tx
                state = tx.execute(sa.text("SELECT state FROM task_instance")).scalar()
            if state == "running":
                monkeypatch.setattr(self.database, "write", write)
                self.seconds += 60
                when_frozen()

        monkeypatch.setattr(self.database, "write", freezing)
        for _ in range(5):
            self.scheduler.step()


@pytest.fixture
def leader(database, tmp_path):
    made = Leader(database, str(tmp_path))
    yield made
    made.scheduler.close()
    made.candidacy.withdraw()


def test_it_sends_no_job_if_it_was_replaced_meanwhile(leader, monkeypatch):
    def replace_it():
        with leader.database.write() as tx:
            assert schedulers.unseat(tx, schedulers.find_leader(tx))

    with pytest.raises(DeposedError):
        leader.run(monkeypatch, replace_it)
    assert leader.jobs == []


def test_it_holds_the_job_until_the_store_says_that_it_still_leads(leader, monkeypatch):
    def away(*_):
        raise UnavailableError("away")

    with monkeypatch.context() as patch:
        leader.run(monkeypatch, lambda: patch.setattr(schedulers, "beat_as_leader", away))
        assert leader.jobs == []
    for _ in range(3):
        leader.scheduler.step()
    assert len(leader.jobs) == 1
