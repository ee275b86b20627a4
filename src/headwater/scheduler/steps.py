"""The steps of one turn: take in the news, decide until nothing more follows, hand out work."""

import socket
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.jobs import JobReport, TaskReport, TriggerFired
from headwater.model.notices import (
    Asked,
    Based,
    Exited,
    Forked,
    Loaded,
    NotForked,
    Notice,
    Recalling,
    Removed,
)
from headwater.model.queries import AnyQuery, TriggerRun
from headwater.scheduler import (
    advancing,
    assigning,
    callbacks,
    catalog,
    mirror,
    planning,
    triggers,
    waiting,
)
from headwater.scheduler.alerts import send_due_alerts
from headwater.scheduler.attempts import Attempt
from headwater.scheduler.dispatch import dispatch
from headwater.scheduler.faults import subject_of
from headwater.scheduler.freshness import tend_freshness
from headwater.scheduler.rounds import make_round
from headwater.scheduler.turn import Turn
from headwater.store import bases, processes
from headwater.store.database import Transaction

Answerer = Callable[[Transaction, AnyQuery], Any]

HOSTNAME = socket.gethostname()
_ROUNDS_PER_TURN = 64
"""A cascade that needs no process, such as a cycle of empty tasks, must still let news in."""


def take_in(turn: Turn, notices: Sequence[Notice], answer: Answerer) -> None:
    mirror.follow_nudges(turn)
    assigning.follow_workers(turn)
    for notice in notices:
        match notice:
            case Loaded(load):
                catalog.apply_load(turn, load.file, load)
                turn.afterwards(turn.situation.late_at_start.discard, load.file)
            case Removed(file):
                catalog.apply_load(turn, file, None)
                turn.afterwards(turn.situation.late_at_start.discard, file)
            case Based(file, basis):
                bases.keep_basis(turn.tx, file, basis)
            case Recalling(reply):
                turn.afterwards(reply, bases.standing_bases(turn.tx))
            case Asked():
                turn.afterwards(notice.reply, _answer(turn, notice, answer))
            case _ if notice.ticket in turn.roster.posts:
                with turn.working_on(subject_of(turn.roster.posts[notice.ticket].work)):
                    _follow_process(turn, notice)


def _end_overdue(turn: Turn) -> None:
    for ticket, post in list(turn.roster.posts.items()):
        if post.deadline is not None and post.deadline <= turn.now:
            if not post.done:
                with turn.working_on(subject_of(post.work)):
                    post.work.on_overdue(turn, ticket)
            turn.dismiss(ticket)


def _answer(turn: Turn, asked: Asked, answer: Answerer) -> object:
    question = asked.question
    if isinstance(question, TaskReport | JobReport | TriggerFired):
        post = turn.roster.posts.get(asked.ticket or 0)
        if asked.ticket is None or post is None:
            return None
        if post.done and not isinstance(question, TriggerFired):
            return None
        # A task's result that cannot be stored fails only its attempt, through a stand-in.
        with turn.working_on(subject_of(post.work) if isinstance(question, JobReport) else None):
            return post.work.on_report(turn, asked.ticket, question)
    try:
        with turn.tx.savepoint():
            result = answer(turn.tx, _signed(turn, asked.ticket, question))
    except UnavailableError:
        raise
    except HeadwaterError as error:
        return error
    if turn.tx.nudged:
        mirror.follow_nudges(turn)
    return result


def _signed(turn: Turn, ticket: int | None, query: AnyQuery) -> AnyQuery:
    """A task's request for a run says which task it came from."""
    post = turn.roster.posts.get(ticket or 0) if isinstance(query, TriggerRun) else None
    if post is None or not isinstance(post.work, Attempt):
        return query
    return msgspec.structs.replace(query, parent=(post.work.run.id, post.work.task.task_id))


def _follow_process(turn: Turn, notice: Forked | NotForked | Exited) -> None:
    posts = turn.roster.posts
    post = posts[notice.ticket]
    if isinstance(notice, Forked):
        posts[notice.ticket] = replace(post, process=notice.process)
        if not post.done:
            if notice.process not in turn.board.noted_processes:
                turn.board.noted_processes.add(notice.process)
                processes.note_process(turn.tx, HOSTNAME, notice.process)
            post.work.on_forked(turn, notice.ticket)
        return
    del posts[notice.ticket]
    if post.process is not None:
        turn.afterwards(turn.situation.ended.append, post.process)
    if post.done:
        return
    if isinstance(notice, NotForked):
        post.work.on_not_forked(turn, notice)
    else:
        post.work.on_exit(turn, notice.how)


def decide(turn: Turn) -> None:
    board = turn.board
    _end_overdue(turn)
    make_round(turn)
    assigning.withdraw_outdated(turn)
    board.ring_alarms(turn.now)
    for _ in range(_ROUNDS_PER_TURN):
        if not board.is_dirty:
            break
        _look_once(turn)
    assigning.withdraw_fenced(turn)
    dispatch(turn)
    _start_in_spares(turn)
    callbacks.start_due_callbacks(turn)
    triggers.tend_triggers(turn)
    tend_freshness(turn)
    send_due_alerts(turn)
    _follow_changes(turn)


def _start_in_spares(turn: Turn) -> None:
    """Their jobs are sent first of all: nothing else that follows the commit is waited for."""
    earlier, turn.effects = turn.effects, []
    for work, forked in turn.spares_taken:
        turn.subject = subject_of(work)
        _follow_process(turn, forked)
    turn.subject = None
    turn.effects += earlier


def _look_once(turn: Turn) -> None:
    board = turn.board
    for dag_run_id in list(board.dirty_runs | board.stirred_runs):
        stirred = board.stirred_runs.pop(dag_run_id, {})
        is_dirty = dag_run_id in board.dirty_runs
        board.dirty_runs.pop(dag_run_id, None)
        if active := board.runs.get(dag_run_id):
            turn.subject = (active.run.dag_id, active.run.run_id)
            if is_dirty or not advancing.follow_stir(turn, active, stirred):
                advancing.settle_run(turn, active)
    for dag_id in list(board.dirty_dags):
        del board.dirty_dags[dag_id]
        turn.subject = (dag_id, None)
        planning.settle_dag(turn, dag_id)
    turn.subject = None
    _follow_changes(turn)
    for wait in list(board.unjudged):
        del board.unjudged[wait]
        waiting.settle_wait(turn, wait)


def _follow_changes(turn: Turn) -> None:
    changed, turn.board.changed_runs = turn.board.changed_runs, {}
    for run in changed.values():
        waiting.follow_change(turn, run)
