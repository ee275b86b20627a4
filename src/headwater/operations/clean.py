"""Removing what a plan chose. Each short commit leaves the store whole, so it may be cut off."""

import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from headwater.model.logs import log_name, run_folder
from headwater.model.runs import Run
from headwater.operations.clean_plan import CleanPlan
from headwater.operations.pacing import paced
from headwater.store.cleaning import events, records, runs
from headwater.store.database import Database

_MOST_PER_COMMIT = 1000


class Cleaning:
    def __init__(self, database: Database, home: str, plan: CleanPlan) -> None:
        self._database, self._home, self._plan = database, home, plan
        self.removed: Counter[str] = Counter(dict.fromkeys(plan.counts, 0))
        """By table. What has come into use since the plan was made is passed over."""
        self.problems: list[str] = []

    def carry_out(self, on_step: Callable[[int], None] = lambda rows: None) -> None:
        """`on_step` is told how many of the plan's rows each commit dealt with."""
        plan, database = self._plan, self._database
        with database.read() as tx:
            logs = runs.stored_logs(tx) if plan.run_ids else {}
        for ids in paced(plan.run_ids, _MOST_PER_COMMIT):
            with database.write() as tx:
                going = runs.still_removable(tx, ids, plan.before)
                self.removed["task_instance"] += runs.remove_runs(tx, going, plan.before)
                folders = [log_name(run_folder(self._home, run)) for run in going]
                runs.remove_logs(tx, [name for each in folders for name in logs.get(each, ())])
            self.removed["dag_run"] += len(going)
            for run in going:
                self._remove_files(run)
            on_step(len(ids))
        for ids in paced(plan.event_ids, _MOST_PER_COMMIT):
            with database.write() as tx:
                self.removed["asset_event"] += events.remove_events(tx, ids, plan.before)
            on_step(len(ids))
        for stale in plan.records:
            for keys in paced(stale.keys, _MOST_PER_COMMIT):
                with database.write() as tx:
                    self.removed[stale.table.name] += records.remove_rows(tx, stale, keys)
                on_step(len(keys))

    def _remove_files(self, run: Run) -> None:
        folder = Path(run_folder(self._home, run))
        try:
            shutil.rmtree(folder)
        except FileNotFoundError:
            return
        except OSError as error:
            self.problems.append(f"{folder} could not be removed: {error.strerror or error}.")
