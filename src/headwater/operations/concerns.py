"""What is late, failed, broken, waiting or running, each with the scheduler's reason."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from headwater.model.assets import ByUri
from headwater.model.base import Record
from headwater.model.explanations import Cause
from headwater.model.findings import LoadError
from headwater.model.runs import Dag, DagStatus
from headwater.operations.explain_chain import NOT_FOLLOWED, needs_a_person, root_of, walk_causes
from headwater.operations.explain_scene import Question, Scene, WhyAbsent, WhyIdle, WhyRun
from headwater.operations.survey import DagStanding, Survey
from headwater.rules.topology import Node
from headwater.store import dags

ConcernKind = Literal["late", "failed", "broken", "waiting", "running"]
KINDS: tuple[ConcernKind, ...] = ("late", "failed", "broken", "waiting", "running")

_OWN_QUESTIONS, _SHARED_QUESTIONS = 2, 22


class Concern(Record, frozen=True):
    kind: ConcernKind
    since: datetime | None
    uri: str | None = None
    dag_id: str | None = None
    error: LoadError | None = None


class Account(Record, frozen=True):
    concern: Concern
    first: Cause | None
    """None for a file, whose error says it all."""
    root: Cause | None
    """None also if the chain is too long to follow here."""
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


def account_for(survey: Survey, concerns: Sequence[Concern], now: datetime) -> list[Account]:
    """They share their answers, as one failure often explains them all, and a bounded effort."""
    scene, spare = Scene(survey.tx, now, None), _SHARED_QUESTIONS
    accounts = []
    for concern in concerns:
        scene.questions_left = _OWN_QUESTIONS + spare
        first, root = _ends(walk_causes(scene, _questions(scene, concern)))
        spare = min(spare, scene.questions_left)
        accounts.append(Account(concern, first, root, _downstream(survey, concern)))
    return accounts


def _questions(scene: Scene, concern: Concern) -> list[Question]:
    if concern.uri is not None:
        return [WhyAbsent(ByUri(concern.uri), None)]
    if (dag_id := concern.dag_id) is None:
        return []
    if concern.kind == "failed" and (latest := scene.latest_run(dag_id)):
        return [WhyRun(dag_id, latest.id)]
    under_way = [] if concern.kind == "broken" else scene.unfinished_runs(dag_id)
    return [WhyRun(dag_id, under_way[0].id) if under_way else WhyIdle(dag_id)]


def _ends(chain: Iterable[Cause]) -> tuple[Cause | None, Cause | None]:
    causes = []
    for cause in chain:
        causes.append(cause)
        if needs_a_person(cause):
            return causes[0], cause
    is_whole = all(cause.code != NOT_FOLLOWED.code for cause in causes)
    return next(iter(causes), None), root_of(causes) if is_whole else None


def _downstream(survey: Survey, concern: Concern) -> list[str]:
    if concern.error is None:
        node = Node("asset", concern.uri) if concern.uri else Node("dag", concern.dag_id or "")
        return survey.topology.dags_downstream([node])
    own = [Node("dag", dag.dag_id) for dag in survey.present if dag.file == concern.error.file]
    broken = [node for node in own if survey.state_of(node) == "broken"]
    return [node.name for node in broken] + survey.topology.dags_downstream(broken)


def next_on_the_clock(survey: Survey, limit: int) -> list[Dag]:
    ticking = [d for d in survey.present if not d.paused and d.status is DagStatus.LOADED]
    due = sorted((d.next_tick.run_after, d.dag_id, d) for d in ticking if d.next_tick)
    return [dag for _, _, dag in due[:limit]]


def _of_dag(standing: DagStanding) -> Concern | None:
    dag, latest = standing.dag, standing.latest
    if standing.state == "failed" and latest:
        return Concern("failed", latest.end_date, dag_id=dag.dag_id)
    if standing.state == "broken" and dag.status is DagStatus.LOADED:
        return Concern("broken", None, dag_id=dag.dag_id)
    if standing.state == "waiting" or standing.state == "running":
        begun = latest.queued_at if latest and latest.end_date is None else None
        return Concern(standing.state, begun or standing.waiting_since, dag_id=dag.dag_id)
    return None
