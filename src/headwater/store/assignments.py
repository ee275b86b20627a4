"""Attempts that are in the workers' hands, and the news of them that waits for the scheduler."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import astuple

from headwater.model.base import Record
from headwater.model.remote import Assignment, Claim, News, Verdict
from headwater.model.runs import TaskInstance
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import assignment, assignment_news, task_instance
from headwater.store.tasks import INSTANCE_COLUMNS, instance_from

_C, _N = assignment.c, assignment_news.c
_COLUMNS = (
    *_C["task_instance_id", "attempt", "dag_run_id", "queue", "terms"],
    *_C["worker", "worker_id", "reported"],
)
_THIS = _C.task_instance_id == sa.bindparam("which")

_INSERT = Prepared(assignment.insert())
_UPDATE = Prepared(assignment.update().where(_THIS))
_DELETE = Prepared(assignment.delete().where(_THIS))
_OPENED = Prepared(
    sa.select(*_COLUMNS, *_C["log", "verdict", "last_question", "last_answer"], *INSTANCE_COLUMNS)
    .join_from(assignment, task_instance, _C.task_instance_id == task_instance.c.id)
    .where(_C.token_digest == sa.bindparam("digest"))
)
_BEAT = Prepared(assignment.update().where(_THIS).values(beats=_C.beats + 1))
_BEATS = Prepared(sa.select(_C.task_instance_id, _C.beats).where(_C.worker.is_not(None)))
_LEAVE_NEWS = Prepared(assignment_news.insert())
_NEWS = Prepared(sa.select(_N.id, _N.task_instance_id, _N.attempt, _N.news).order_by(_N.id))
_FORGET_NEWS = Prepared(assignment_news.delete())


class Opened(Record, frozen=True):
    """All that a token opens."""

    assignment: Assignment
    instance: TaskInstance
    log: str | None
    """Its name, once it is claimed."""
    verdict: Verdict | None
    last_question: int
    """The number of the latest that changed something, with its answer."""
    last_answer: str | None


class NewsItem(Record, frozen=True):
    id: int
    instance_id: int
    attempt: int
    news: News


def add_assignment(tx: Transaction, new: Assignment, token_digest: str) -> None:
    values = astuple(new)
    row: dict[str, Any] = {each.name: value for each, value in zip(_COLUMNS, values, strict=True)}
    tx.execute(_INSERT, row | {"token_digest": token_digest, "beats": 0, "last_question": 0})


def list_assignments(tx: Transaction) -> list[Assignment]:
    return [Assignment(*row) for row in tx.execute(sa.select(*_COLUMNS).order_by(_COLUMNS[0]))]


def open_assignment(tx: Transaction, token_digest: str) -> Opened | None:
    row = tx.execute(_OPENED, {"digest": token_digest}).first()
    if row is None:
        return None
    return Opened(Assignment(*row[:8]), instance_from(row[12:]), *row[8:12])


def hand_over(tx: Transaction, instance_id: int, claim: Claim, token_digest: str, log: str) -> None:
    taker = {"worker": claim.worker, "worker_id": claim.worker_id, "token_digest": token_digest}
    tx.execute(_UPDATE, {"which": instance_id, "log": log, **taker})


def keep_answer(tx: Transaction, instance_id: int, number: int, answer: str) -> None:
    tx.execute(_UPDATE, {"which": instance_id, "last_question": number, "last_answer": answer})


def note_reported(tx: Transaction, instance_id: int) -> None:
    tx.execute(_UPDATE, {"which": instance_id, "reported": True})


def keep_verdict(tx: Transaction, instance_id: int, verdict: Verdict) -> None:
    tx.execute(_UPDATE, {"which": instance_id, "verdict": verdict})


def revoke_token(tx: Transaction, instance_id: int) -> None:
    tx.execute(_UPDATE, {"which": instance_id, "token_digest": None})


def delete_assignment(tx: Transaction, instance_id: int) -> None:
    tx.execute(_DELETE, {"which": instance_id})


def note_beats(tx: Transaction, instance_ids: Collection[int]) -> None:
    """They are counted and not timed, so that no two machines' clocks are ever compared."""
    if instance_ids:
        tx.execute(_BEAT, [{"which": each} for each in instance_ids])


def count_beats(tx: Transaction) -> dict[int, int]:
    """By instance id, of the assignments that are claimed."""
    return {row[0]: row[1] for row in tx.execute(_BEATS)}


def leave_news(tx: Transaction, about: Assignment, news: News) -> None:
    row = {"task_instance_id": about.instance_id, "attempt": about.attempt, "news": news}
    tx.execute(_LEAVE_NEWS, row)
    tx.nudged = True


def take_news(tx: Transaction) -> Sequence[NewsItem]:
    items = [NewsItem(*row) for row in tx.execute(_NEWS)]
    if items:
        tx.execute(_FORGET_NEWS)
    return items


def replace_news(tx: Transaction, news_id: int, news: News) -> None:
    tx.execute(assignment_news.update().where(_N.id == news_id).values(news=news))
