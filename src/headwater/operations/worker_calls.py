"""What a server does for a worker's calls. Each is safe to repeat, on any server."""

import contextlib
from datetime import datetime

import msgspec
from msgspec.structs import replace

from headwater.model import queries as q
from headwater.model import remote as r
from headwater.model.base import decode, encode
from headwater.model.errors import ForbiddenError, HeadwaterError, InvalidError, UnavailableError
from headwater.model.jobs import RunTask, TaskReport
from headwater.model.logs import log_name, task_log
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState
from headwater.operations.answers import answer
from headwater.rules import attempts as rules
from headwater.scheduler.faults import cause_of
from headwater.scheduler.log_notes import note_line
from headwater.store import assignments, dags, deliveries, logs, runs, tasks, workers, xcoms
from headwater.store.assignments import Opened
from headwater.store.database import Database, Transaction
from headwater.system.tokens import digest_of

_CHANGES = (q.SetVariable, q.SetXCom, q.SetState, q.DeleteState, q.TriggerRun)
_MIN_TOKEN_CHARS = 32
_NOT_CLAIMED = "The attempt has not been claimed."


def serve_call(database: Database, token: str, call: r.Call, now: datetime) -> object:
    """Raises `GoneError` unless the token is that of an attempt which this call is open to."""
    if isinstance(call, r.Beat):
        return _beat(database, call)
    try:
        return _serve(database, token, call, now)
    except (r.GoneError, UnavailableError):
        raise
    except Exception as error:
        if not isinstance(call, r.Ask):
            raise
        return r.Answer(error=f"The store refused the request. {cause_of(error)}")


def _serve(database: Database, token: str, call: r.Call, now: datetime) -> object:
    # Read first, so that a stranger cannot make the scheduler queue for the write lock.
    with database.read() as tx:
        if isinstance(call, r.Claim) and (own := _find(tx, call.token)):
            return _job(tx, _run_of(tx, own), _require(own, TaskState.RUNNING).instance, own)
        opened = require_attempt(tx, token)
        match call:
            case r.Inspect():
                return _brief(tx, _require(opened, TaskState.QUEUED))
            case r.GetVerdict():
                return opened.verdict
            case r.Ask() if not isinstance(call.question, _CHANGES):
                return _answer(tx, opened, call.question, now)
    if isinstance(call, r.AppendLog):
        _append_log(database, opened, call, now)
        return None
    if isinstance(call, r.Decline):
        _note_decline(database, _require(opened, TaskState.QUEUED), call.reason, now)
    with database.write() as tx:
        return _change(tx, token, call, now)


def require_attempt(tx: Transaction, token: str) -> Opened:
    if (opened := _find(tx, token)) is None:
        raise r.GoneError("The token is not that of an attempt which is under way.")
    return opened


def send_pulse(database: Database) -> bool:
    """Show that heartbeats can be taken. False, and nothing written, if none is expected."""
    with database.read() as tx:
        if not assignments.count_beats(tx):
            return False
    with database.write() as tx:
        workers.note_pulse(tx)
    return True


def _find(tx: Transaction, token: str) -> Opened | None:
    return assignments.open_assignment(tx, digest_of(token))


def _is_current(opened: Opened, state: TaskState) -> bool:
    """The fence."""
    return opened.instance.attempt == opened.assignment.attempt and opened.instance.state is state


def _require(opened: Opened, state: TaskState) -> Opened:
    if not _is_current(opened, state):
        raise r.GoneError(f"The attempt is no longer {state}.")
    return opened


def _run_of(tx: Transaction, opened: Opened) -> Run:
    run = runs.get_run(tx, opened.assignment.dag_run_id)
    assert run is not None
    return run


def _change(tx: Transaction, token: str, call: r.Call, now: datetime) -> object:
    if isinstance(call, r.Claim):
        return _claim(tx, token, call, now)
    opened = require_attempt(tx, token)
    if isinstance(call, r.Ask):
        return _answer_once(tx, opened, call, now)
    if isinstance(call, r.Decline):
        _close(tx, _require(opened, TaskState.QUEUED), call)
        return None
    if opened.assignment.worker is None:
        raise r.GoneError(_NOT_CLAIMED)
    if isinstance(call, r.Report):
        return _report(tx, opened, call.report)
    assert isinstance(call, r.End)
    _close(tx, opened, call)
    return None


def _brief(tx: Transaction, opened: Opened) -> r.Brief:
    run, order = _run_of(tx, opened), opened.assignment.order
    index = f"[{opened.instance.map_index}]" if opened.instance.map_index >= 0 else ""
    title = f"{run.dag_id}.{opened.instance.task_id}{index} in {run.run_id}"
    if order.pinned:
        return r.Brief(order, title, dags.get_source(tx, run.version_id))
    return r.Brief(order, title, source_digest=dags.current_source_digest(tx, run.dag_id))


def _claim(tx: Transaction, token: str, claim: r.Claim, now: datetime) -> RunTask:
    """Of all who hold a copy of the message, one gets past this, and only then runs user code."""
    if len(claim.token) < _MIN_TOKEN_CHARS:
        raise InvalidError(f"An attempt's token needs at least {_MIN_TOKEN_CHARS} characters.")
    # The first of two tries may have committed since this one read.
    if own := _find(tx, claim.token):
        return _job(tx, _run_of(tx, own), _require(own, TaskState.RUNNING).instance, own)
    opened = _require(require_attempt(tx, token), TaskState.QUEUED)
    queued, run = opened.instance, _run_of(tx, opened)
    if queued.try_number and not queued.resuming:
        xcoms.forget_xcoms(tx, [queued.id])
    started = rules.started(queued, now)
    tasks.move_instances(tx, [(queued, started)])
    log = log_name(task_log("", run, started))
    assignments.hand_over(tx, queued.id, claim, digest_of(claim.token), log)
    assignments.leave_news(tx, opened.assignment, r.Claimed(claim.worker, started))
    return _job(tx, run, started, opened)


def _job(tx: Transaction, run: Run, instance: TaskInstance, opened: Opened) -> RunTask:
    order = opened.assignment.order
    return RunTask(
        run,
        instance,
        log_name(task_log("", run, instance)),
        tuple(deliveries.triggering_events(tx, run.id)),
        tasks.get_deferral(tx, instance.id) if instance.resuming else None,
        order.has_checks,
        order.only_checks,
        shares_process=order.shares_process,
    )


def _answer_once(tx: Transaction, opened: Opened, ask: r.Ask, now: datetime) -> r.Answer:
    """A request for a run whose answer was lost must not be told that the run exists."""
    if ask.number is not None and ask.number <= opened.last_question:
        repeated: r.Answer = decode(opened.last_answer or "{}", r.Answer)
        return repeated
    given = _answer(tx, opened, ask.question, now)
    if ask.number is not None:
        assignments.keep_answer(tx, opened.instance.id, ask.number, encode(given).decode())
    return given


def _answer(tx: Transaction, opened: Opened, question: q.AnyQuery, now: datetime) -> r.Answer:
    try:
        with tx.savepoint() if isinstance(question, _CHANGES) else contextlib.nullcontext():
            return r.Answer(msgspec.Raw(encode(answer(tx, _as_own(tx, opened, question), now))))
    except UnavailableError:
        raise
    except HeadwaterError as error:
        return r.Answer(error=str(error), error_class=type(error).__name__)


def _as_own(tx: Transaction, opened: Opened, question: q.AnyQuery) -> q.AnyQuery:
    """A task reads whatever a local one may, and changes only what belongs to its own run."""
    own, target = opened.instance, None
    match question:
        case q.TriggerRun():
            return replace(question, parent=(own.dag_run_id, own.task_id))
        case q.SetXCom():
            target = question.task_instance_id
        case q.SetState() | q.DeleteState():
            target = question.scope.task_instance_id
    if target not in (None, own.id) and not any(
        each.id == target for each in tasks.list_instances(tx, own.dag_run_id)
    ):
        raise ForbiddenError("A task on a worker cannot change a task of another run.")
    return question


def _report(tx: Transaction, opened: Opened, report: TaskReport) -> r.Verdict | None:
    if opened.assignment.reported:
        return opened.verdict
    if not _is_current(opened, TaskState.RUNNING):
        return r.Verdict()
    if report.deferral is not None:
        tasks.keep_deferral(tx, opened.instance.id, report.deferral)
    assignments.note_reported(tx, opened.instance.id)
    news = r.Reported(replace(report, deferral=None), report.deferral is not None)
    assignments.leave_news(tx, opened.assignment, news)
    return None


def _append_log(database: Database, opened: Opened, piece: r.AppendLog, now: datetime) -> None:
    if opened.log is None:
        raise r.GoneError(_NOT_CLAIMED)
    if not 0 <= piece.offset < 2**62:
        raise InvalidError(f"{piece.offset} is not an offset in a log.")
    source = f"attempt {opened.assignment.attempt}"
    with database.write_logs() as tx:
        logs.append_log(tx, opened.log, source, piece.offset, piece.data, now)


def _note_decline(database: Database, opened: Opened, reason: str, now: datetime) -> None:
    """In the log that is shown now, and in that of the coming try. A repeat replaces itself."""
    source, line = f"declined {digest_of(reason)[:16]}", note_line(now, reason).encode()
    with database.write_logs() as tx:
        run, tries = _run_of(tx, opened), (opened.instance, rules.started(opened.instance, now))
        for path in dict.fromkeys(task_log("", run, each) for each in tries):
            logs.append_log(tx, log_name(path), source, 0, line, now)


def _close(tx: Transaction, opened: Opened, last_word: r.Decline | r.End) -> None:
    assignments.revoke_token(tx, opened.instance.id)
    assignments.leave_news(tx, opened.assignment, last_word)


def _beat(database: Database, beat: r.Beat) -> list[bool]:
    with database.read() as tx:
        if not any(_find(tx, token) for token in beat.tokens):
            return [False] * len(beat.tokens)
    with database.write() as tx:
        found = [_find(tx, token) for token in beat.tokens]
        assignments.note_beats(tx, [each.instance.id for each in found if each])
    return [
        each is not None and (each.assignment.reported or _is_current(each, TaskState.RUNNING))
        for each in found
    ]
