"""What `check` would say of the DAGs as they are stored."""

from collections.abc import Collection
from datetime import UTC, datetime

from headwater.model.findings import Finding
from headwater.model.runs import DagStatus
from headwater.operations.peers import watched_patterns
from headwater.rules.catalog import asset_conflicts
from headwater.rules.lint import lint
from headwater.rules.silencing import unsilenced
from headwater.store import dags
from headwater.store.database import Transaction


def project_findings(tx: Transaction, ignored: Collection[str] = ()) -> list[Finding]:
    """The files' own and those across files. It reads every definition, so keep the answer."""
    loaded = [dag for dag in dags.list_dags(tx) if dag.status is DagStatus.LOADED]
    definitions = [dags.get_definition(tx, dag.version_id) for dag in loaded]
    versions = {dag.file: dag.version_id for dag in loaded}
    sources = {file: dags.get_source(tx, version_id) for file, version_id in versions.items()}
    files = dags.list_files(tx)
    whole = not any(state.errors for state in files)
    found = [
        *(finding for state in files for finding in state.findings),
        *asset_conflicts(definitions),
        *lint(definitions, sources, whole, datetime.now(UTC), watched_patterns(tx)),
    ]
    return unsilenced(dict.fromkeys(found), sources, ignored)
