"""What the parts of one installation tell each other through the store."""

from headwater.model.base import Record
from headwater.model.settings import RunnerSettings


class ProjectFacts(Record, frozen=True):
    """What a server needs of the leader's project. It holds no secrets."""

    runner: RunnerSettings
    ignore_findings: tuple[str, ...] = ()
