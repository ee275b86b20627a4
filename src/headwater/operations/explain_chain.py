"""Asking why of each answer in turn, until the root causes are reached."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model.explanations import Cause
from headwater.operations.explain_dags import why_idle
from headwater.operations.explain_inputs import why_absent, why_unmade
from headwater.operations.explain_runs import why_run, why_task
from headwater.operations.explain_scene import (
    Answer,
    Because,
    Question,
    Scene,
    WhyAbsent,
    WhyIdle,
    WhyRun,
    WhyTask,
)

MAX_CAUSES = 5000
NO_SCHEDULER = Cause(
    "no_scheduler", "no scheduler is running on this store", fix="`headwater up DAGS` starts one"
)
_STOPPING = Cause(
    NO_SCHEDULER.code,
    "the scheduler is stopping, and nothing starts until the tasks on its machine have ended",
    fix="a second Ctrl-C or SIGTERM ends them at once",
)
NOT_FOLLOWED = Cause("not_followed", "the chain goes on from here")

PASSING = frozenset(
    {"starting", "running", "not_due", "debounce", "deadline", "retry_delay", "reschedule"}
    | {"sensor", "deferred", "not_before", "backfill_turn", "routing", "earlier_run"}
)
"""What ends by itself, provided that a scheduler runs."""
HARMLESS = frozenset({"success", "external", "no_schedule", "clock_finished"})


class _Answered(NamedTuple):
    question: Question


def chain_of(scene: Scene, first: Sequence[Answer]) -> tuple[Cause, ...]:
    causes = tuple(islice(walk_causes(scene, first), MAX_CAUSES + 1))
    if len(causes) <= MAX_CAUSES:
        return causes
    return (*causes[:-1], Cause("cut_short", f"only the first {MAX_CAUSES:,} causes are shown"))


def walk_causes(scene: Scene, first: Sequence[Answer]) -> Iterator[Cause]:
    """Depth first and without recursion, as a chain may pass through any number of DAGs."""
    asked: set[Question] = set()
    open_: set[Question] = set()
    stack: list[tuple[Answer | _Answered, int]] = [(each, 0) for each in reversed(first)]
    while stack:
        item, depth = stack.pop()
        if isinstance(item, _Answered):
            open_.remove(item.question)
        elif isinstance(item, Because):
            would_pass = not item.further and item.cause.code in PASSING
            stall = stall_of(scene, item.cause.code) if would_pass else None
            further = [Because(stall)] if stall else item.further
            yield replace(item.cause, depth=depth, is_root=not further)
            stack += [(each, depth + 1) for each in reversed(further)]
        elif item in asked:
            yield replace(_again(item, item in open_), depth=depth)
        elif (answers := _answers(scene, item)) is None:
            yield replace(NOT_FOLLOWED, depth=depth)
        else:
            asked.add(item)
            open_.add(item)
            stack.append((_Answered(item), depth))
            stack += [(each, depth) for each in reversed(answers)]


def stall_of(scene: Scene, code: str | None = None) -> Cause | None:
    """Why what has this code does not pass by itself, for want of a scheduler."""
    if scene.scheduler is None:
        return NO_SCHEDULER
    return _STOPPING if scene.scheduler.stopping and code != "running" else None


def needs_a_person(cause: Cause) -> bool:
    """The first such cause is the root cause, whatever comes after it."""
    return cause.is_root and _calmness(cause) == 0


def root_of(causes: Iterable[Cause]) -> Cause | None:
    """What most needs a person."""
    return min((cause for cause in causes if cause.is_root), key=_calmness, default=None)


def _calmness(cause: Cause) -> int:
    if cause.code in PASSING or cause.code in HARMLESS:
        return 3
    return {"cycle": 2, NO_SCHEDULER.code: 1}.get(cause.code, 0)


def _answers(scene: Scene, question: Question) -> list[Answer] | None:
    """None if the scene's effort is spent."""
    if question not in scene.answers and scene.questions_left > 0:
        scene.questions_left -= 1
        scene.answers[question] = list(_answer(scene, question))
    return scene.answers.get(question)


def _answer(scene: Scene, question: Question) -> Iterator[Answer]:
    match question:
        case WhyIdle():
            return why_idle(scene, question)
        case WhyRun():
            return why_run(scene, question)
        case WhyTask():
            return why_task(scene, question)
        case WhyAbsent():
            return why_absent(scene, question)
    return why_unmade(scene, question)


def _again(question: Question, is_open: bool) -> Cause:
    subject = question.pointer.value if isinstance(question, WhyAbsent) else question.dag_id
    if not is_open:
        return Cause("see_above", f"{subject} is explained above", dag_id=question.dag_id)
    return Cause(
        "cycle",
        f"that leads back to {subject}, so these waits form a cycle",
        is_root=True,
        dag_id=question.dag_id,
        fix="trigger one of these DAGs, or post one of their events",
    )
