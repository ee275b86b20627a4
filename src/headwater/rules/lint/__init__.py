"""The traps of asset scheduling that show in the definitions. A false alarm here is a bug."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding
from headwater.rules.lint import clocks, habits, wiring
from headwater.rules.lint.project import Project


def lint(
    dags: Sequence[DagDefinition],
    sources: Mapping[str, str],
    whole: bool,
    now: datetime,
    followed: Sequence[str] = (),
) -> list[Finding]:
    """`sources` is each file's text. Unless the project is `whole`, a producer may be elsewhere.

    `followed` is what the watchers of peers bring: URIs, and beginnings of URIs with a `*`.
    """
    project = Project(dags, sources, whole, followed)
    found = [
        *wiring.unproduced(project),
        *wiring.cycles(project),
        *wiring.clock_coupled(project),
        *clocks.hopeless_sensors(project, now),
        *clocks.differing_data_dates(project, now),
        *(finding for dag in dags for finding in habits.risky_habits(dag)),
    ]
    return sorted(dict.fromkeys(found), key=lambda each: (each.file or "", each.line or 0))
