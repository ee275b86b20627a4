"""Pages of DAGs. They are searched in memory, since most of what is asked is in definitions."""

from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition
from headwater.model.runs import Dag, DagStatus, Run
from headwater.model.searches import Found, Search
from headwater.operations.browsing import Edition, editions
from headwater.operations.lookup import require_dag
from headwater.rules.conditions import inputs_of
from headwater.rules.searching import Fields, search_among
from headwater.store import assets, dags, run_searches, surveys
from headwater.store.database import Transaction

OF_A_RUN = "run."
"""Begins the fields of criteria that one and the same run of the DAG must meet."""


class DagEntry(NamedTuple):
    dag: Dag
    edition: Edition
    loaded_at: datetime | None


def owners_of(definition: DagDefinition) -> list[str]:
    return sorted({task.owner for task in definition.tasks if task.owner})


def dag_entry(tx: Transaction, dag_id: str) -> DagEntry:
    dag = require_dag(tx, dag_id)
    file = dags.get_file(tx, dag.file)
    return DagEntry(
        dag, editions(tx, [dag.version_id])[dag.version_id], file.loaded_at if file else None
    )


def browse_dags(tx: Transaction, search: Search) -> Found[DagEntry]:
    known = dags.list_dags(tx)
    own = tuple(each for each in search.criteria if not each.field.startswith(OF_A_RUN))
    if of_runs := [each for each in search.criteria if each.field.startswith(OF_A_RUN)]:
        criteria = [replace(each, field=each.field.removeprefix(OF_A_RUN)) for each in of_runs]
        having = run_searches.dags_with_runs(tx, criteria)
        known = [dag for dag in known if dag.dag_id in having]
    found = search_among(known, _Facts(tx, known).fields(), replace(search, criteria=own))
    page = editions(tx, [dag.version_id for dag in found.items])
    loaded = {each.file: each.loaded_at for each in dags.list_files(tx)}
    return found.map(lambda dag: DagEntry(dag, page[dag.version_id], loaded.get(dag.file)))


class _Facts:
    """Each kind is read only if the search asks about it."""

    def __init__(self, tx: Transaction, known: list[Dag]) -> None:
        self._tx, self._known = tx, known

    def fields(self) -> Fields[Dag]:
        return {
            "dag_id": lambda dag: dag.dag_id,
            "paused": lambda dag: dag.paused,
            "active": lambda dag: dag.status is not DagStatus.REMOVED,
            "broken": lambda dag: dag.status is DagStatus.BROKEN,
            "next_run": lambda dag: dag.next_tick and dag.next_tick.run_after,
            "display_name": lambda dag: self._of(dag).display_name or dag.dag_id,
            "tags": lambda dag: self._of(dag).tags,
            "owners": lambda dag: owners_of(self._of(dag)),
            "on_assets": lambda dag: self._of(dag).schedule.condition is not None,
            "inputs": self._inputs,
            "last_run_state": lambda dag: (run := self._last_runs.get(dag.dag_id)) and run.state,
            "last_run_start": lambda dag: (r := self._last_runs.get(dag.dag_id)) and r.start_date,
        }

    def _of(self, dag: Dag) -> DagDefinition:
        return self._definitions[dag.version_id]

    def _inputs(self, dag: Dag) -> list[str]:
        named = (pointer.value for pointer in inputs_of(self._of(dag).schedule.condition))
        return [text for each in named for text in self._spellings.get(each, (each,))]

    @cached_property
    def _definitions(self) -> dict[int, DagDefinition]:
        return dict(surveys.definitions_by_version(self._tx, [d.version_id for d in self._known]))

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str]]:
        pairs = [(each.uri, each.name) for each in assets.list_assets(self._tx)]
        return {text: pair for pair in pairs for text in pair}

    @cached_property
    def _last_runs(self) -> dict[str, Run]:
        return run_searches.last_runs(self._tx)
