"""When a one-off run is over."""

from contextlib import closing
from datetime import UTC, datetime

from headwater.app.borrowing import Lender
from headwater.app.rehearsal import Rehearsal
from headwater.app.signals import stop_requests
from headwater.executors.virtual import VirtualExecutor
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.model.happenings import RunEnded
from headwater.model.loading import FileLoad
from headwater.model.notices import Loaded
from headwater.model.queries import TriggerRun
from headwater.model.settings import RunnerSettings, Settings

ASSETS = (AssetDefinition("a", "a"),)
TASKS = (TaskDefinition("t", inert=True, outlets=(ByUri("a"),)),)
PRODUCER = DagDefinition("p", "p.py", TASKS, assets=ASSETS)
CONSUMER = DagDefinition(
    "c", "c.py", (TaskDefinition("t", inert=True),), (), Schedule(None, ByUri("a")), ASSETS
)


class WithASlowFile(VirtualExecutor):
    """The consumer's file is in only once the producer's run has ended."""

    def __init__(self):
        super().__init__([FileLoad("p.py", (PRODUCER,))], datetime.now(UTC), None)
        self._files.append("c.py")
        self.importing = True

    def hear(self, happening):
        if isinstance(happening, RunEnded) and self.importing:
            self.importing = False
            self._ready.append(Loaded(FileLoad("c.py", (CONSUMER,))))

    def is_settled(self, patience_seconds):
        slow = self.importing and patience_seconds == float("inf")
        return not slow and super().is_settled(patience_seconds)


def test_it_waits_for_a_consumer_whose_file_is_slow_to_import(tmp_path):
    home, executor = str(tmp_path), WithASlowFile()
    settings = Settings(home, f"sqlite:///{home}/headwater.db", RunnerSettings(home, home))
    with (
        stop_requests() as stops,
        closing(Rehearsal(settings, executor, Lender(settings), stops, executor.hear)) as rehearsal,
    ):
        played = rehearsal.play(TriggerRun("p"))
    assert [(run.dag_id, run.state) for run, _ in played] == [("p", "success"), ("c", "success")]
