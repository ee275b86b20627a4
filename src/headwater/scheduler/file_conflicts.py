"""The findings that show only when the DAG files are held against each other."""

import math
import time
from collections.abc import Iterable

from headwater.model.findings import Finding
from headwater.model.notices import Loaded, Notice
from headwater.project.policy_findings import policy_findings
from headwater.rules.catalog import asset_conflicts
from headwater.scheduler.turn import Situation

_DAGS_COMPARED_PER_SECOND = 1000


class FileConflicts:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._files_changed = True
        self._compared_at = -math.inf
        self._known: list[Finding] = []

    def hear(self, notices: Iterable[Notice]) -> None:
        self._files_changed |= any(isinstance(notice, Loaded) for notice in notices)

    def find_new(self) -> list[Finding]:
        """Those that the last comparison did not have. Nothing, if none is due."""
        if not (self._files_changed and self._may_compare()):
            return []
        self._files_changed, self._compared_at = False, time.monotonic()
        loads = self._situation.loads.values()
        known, self._known = self._known, asset_conflicts(d for e in loads for d in e.dags)
        self._known += policy_findings(self._situation.settings, loads)
        return [finding for finding in self._known if finding not in known]

    def _may_compare(self) -> bool:
        """Only once all are in; and as it reads every DAG, the more there are the less often."""
        situation = self._situation
        rest_seconds = len(situation.claimants) // _DAGS_COMPARED_PER_SECOND
        has_rested = time.monotonic() - self._compared_at >= rest_seconds
        return situation.first_loads_done and not situation.late_at_start and has_rested
