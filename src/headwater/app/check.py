"""Loading DAG files and running nothing."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from datetime import UTC, datetime

from headwater.app.borrowing import Borrowed, Lender
from headwater.executors.local import LocalExecutor
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.errors import HeadwaterError
from headwater.model.findings import Finding, LoadError
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Loaded
from headwater.model.settings import Settings
from headwater.project.airflow_config import ignored_findings
from headwater.project.policy_findings import policy_findings
from headwater.rules.catalog import asset_conflicts, duplicate_error
from headwater.rules.lint import lint
from headwater.rules.silencing import unsilenced


class CheckResult(Record, frozen=True):
    dags: list[DagDefinition]
    errors: list[LoadError]
    findings: list[Finding]


def check(settings: Settings, only: str | None = None) -> CheckResult:
    loads = load_files(settings, only)
    dags, errors = _sort_out(loads)
    sources = {load.file: load.source for load in loads}
    followed = [pattern for peer in settings.peers for pattern in peer.watch]
    findings = [
        *(finding for load in loads for finding in load.findings),
        *asset_conflicts(dags),
        *policy_findings(settings, loads),
        *lint(dags, sources, only is None and not errors, datetime.now(UTC), followed),
        *ignored_findings(settings),
    ]
    kept = unsilenced(dict.fromkeys(findings), sources, settings.ignore_findings)
    return CheckResult(dags, errors, kept)


def load_files(settings: Settings, only: str | None = None) -> list[FileLoad]:
    lender = Lender(settings)
    loads: dict[str, FileLoad] = {}
    with closing(LocalExecutor(settings, watch=False, only=only)) as executor:
        while not executor.is_settled(float("inf")):
            for notice in executor.wait(0.1):
                if isinstance(notice, Loaded):
                    loads[notice.load.file] = notice.load
                elif isinstance(notice, Asked):
                    lend(lender, notice)
    return [loads[file] for file in sorted(loads)]


def lend(lender: Lender, asked: Asked) -> None:
    question = asked.question
    if not isinstance(question, Borrowed):
        name = type(question).__name__
        asked.reply(HeadwaterError(f"{name} needs a running Headwater. Move the call into a task."))
        return
    try:
        asked.reply(lender.answer(question))
    except HeadwaterError as error:
        asked.reply(error)


def _sort_out(loads: Collection[FileLoad]) -> tuple[list[DagDefinition], list[LoadError]]:
    claims: dict[str, list[DagDefinition]] = defaultdict(list)
    for load in loads:
        for definition in load.dags:
            claims[definition.dag_id].append(definition)
    dags = [claims[dag_id][0] for dag_id in sorted(claims)]
    errors = [error for load in loads for error in load.errors]
    errors += [duplicate_error(d, first.file) for first, *rest in claims.values() for d in rest]
    return dags, errors
