"""What is late, failed, broken, waiting or running, each with the scheduler's reason."""

from datetime import datetime
from typing import Literal

from headwater.model.base import Record
from headwater.model.explanations import Explanation
from headwater.model.findings import LoadError
from headwater.model.runs import Dag, DagStatus
from headwater.operations.explain import explain_asset, explain_dag, explain_run
from headwater.operations.survey import DagStanding, Survey
from headwater.rules.topology import Node
from headwater.store import dags
from headwater.store.database import Database

ConcernKind = Literal["late", "failed", "broken", "waiting", "running"]
KINDS: tuple[ConcernKind, ...] = ("late", "failed", "broken", "waiting", "running")


class Concern(Record, frozen=True):
    kind: ConcernKind
    since: datetime | None
    uri: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    error: LoadError | None = None


class Account(Record, frozen=True):
    concern: Concern
    explanation: Explanation | None
    """None for a file, whose error says it all."""
    downstream: list[str]
    """The DAGs that follow from it, nearest first."""


def list_concerns(survey: Survey) -> list[Concern]:
    """In the order of `KINDS`, then newest first."""
    found = [
        Concern("late", each.freshness.due_at, uri=uri)
        for uri, each in survey.assets.items()
        if each.state == "late" and each.freshness
    ]
    found += [
        Concern("broken", file.loaded_at, error=file.errors[0])
        for file in dags.list_files(survey.tx)
        if file.errors
    ]
    found += filter(None, map(_of_dag, survey.dags.values()))
    return sorted(
        found, key=lambda c: (KINDS.index(c.kind), -c.since.timestamp() if c.since else 0)
    )


def account_for(database: Database, survey: Survey, concern: Concern, now: datetime) -> Account:
    explanation, start = None, []
    if concern.uri is not None:
        explanation, start = explain_asset(database, concern.uri, now), [Node("asset", concern.uri)]
    elif concern.dag_id is not None:
        start = [Node("dag", concern.dag_id)]
        if concern.run_id is None:
            explanation = explain_dag(database, concern.dag_id, now)
        else:
            explanation = explain_run(database, concern.dag_id, concern.run_id, now)
    elif concern.error is not None:
        own = [Node("dag", d.dag_id) for d in survey.present if d.file == concern.error.file]
        held = [node.name for node in own if survey.state_of(node) == "broken"]
        return Account(concern, None, held + survey.topology.dags_downstream(own))
    return Account(concern, explanation, survey.topology.dags_downstream(start))


def next_on_the_clock(survey: Survey, limit: int) -> list[Dag]:
    ticking = [d for d in survey.present if not d.paused and d.status is DagStatus.LOADED]
    due = sorted((d.next_tick.run_after, d.dag_id, d) for d in ticking if d.next_tick)
    return [dag for _, _, dag in due[:limit]]


def _of_dag(standing: DagStanding) -> Concern | None:
    dag, latest = standing.dag, standing.latest
    if standing.state == "failed" and latest:
        return Concern("failed", latest.end_date, dag_id=dag.dag_id, run_id=latest.run_id)
    if standing.state == "broken" and dag.status is DagStatus.LOADED:
        return Concern("broken", None, dag_id=dag.dag_id)
    if standing.state == "waiting" or standing.state == "running":
        begun = latest.queued_at if latest and latest.end_date is None else None
        return Concern(standing.state, begun or standing.waiting_since, dag_id=dag.dag_id)
    return None
