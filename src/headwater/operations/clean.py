"""Removing what a plan chose. Each short commit leaves the store whole, so it may be cut off."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from headwater.model.logs import log_name, run_folder
from headwater.operations.clean_latecomers import Latecomers
from headwater.operations.clean_logs import is_untouched, remove_folder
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
        if plan.run_ids:
            self._remove_runs(on_step)
        for ids in paced(plan.event_ids, _MOST_PER_COMMIT):
            with database.write() as tx:
                self.removed["asset_event"] += events.remove_events(tx, ids, plan.before)
            on_step(len(ids))
        for stale in plan.records:
            for keys in paced(stale.keys, _MOST_PER_COMMIT):
                with database.write() as tx:
                    self.removed[stale.table.name] += records.remove_rows(tx, stale, keys)
                on_step(len(keys))

    def remove_strays(self, folders: Sequence[Path]) -> int:
        """Gives how many went."""
        untouched = (each for each in folders if is_untouched(each, self._plan.before))
        return sum(map(self._remove_files, untouched))

    def _remove_runs(self, on_step: Callable[[int], None]) -> None:
        plan, database = self._plan, self._database
        latecomers = Latecomers(plan.under_way, plan.span)
        with database.read() as tx:
            logs = runs.stored_logs(tx)
        for ids in paced(plan.run_ids, _MOST_PER_COMMIT):
            with database.read() as tx:
                latecomers.notice(tx)
            with database.write() as tx:
                latecomers.notice(tx)
                free = [each for each in ids if each not in latecomers.needed]
                going = runs.still_removable(tx, free, plan.before)
                self.removed["task_instance"] += runs.remove_runs(tx, going, plan.before)
                folders = [run_folder(self._home, run) for run in going]
                runs.remove_logs(tx, [n for each in folders for n in logs.get(log_name(each), ())])
            self.removed["dag_run"] += len(going)
            for folder in folders:
                self._remove_files(Path(folder))
            on_step(len(ids))

    def _remove_files(self, folder: Path) -> bool:
        if problem := remove_folder(folder):
            self.problems.append(problem)
        return problem is None
