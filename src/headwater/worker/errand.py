"""One attempt's dealings with the servers, in a thread of its own, from its token to its end."""

import contextlib
import itertools
import queue
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from msgspec.structs import replace

from headwater.executors.protocol import Code
from headwater.model import remote as r
from headwater.model.errors import InvalidError, UnavailableError
from headwater.model.jobs import JobReport, Outcome, RunTask, TaskReport, TriggerFired
from headwater.model.notices import Asked, Exited, Forked, NotForked
from headwater.model.queries import AnyQuery, Query
from headwater.system.log_tail import LogTail
from headwater.system.tokens import new_secret
from headwater.worker.copies import mismatch
from headwater.worker.import_questions import as_reply
from headwater.worker.site import Site
from headwater.worker.spool import Papers, Stake

A = TypeVar("A")

_LOG_SECONDS = 0.5
_FIRST_CALL_SECONDS = 5.0
_LONGEST_CALL_SECONDS = 80.0
_FIRST_PAUSE_SECONDS = 0.03
_LONGEST_PAUSE_SECONDS = 1.0


class Foreman(Protocol):
    """What an errand has the main thread do."""

    def fork(self, errand: "Errand", code: Code, order: r.Order) -> None: ...

    def complain(self, errand: "Errand", reason: str) -> None: ...

    def start(self, errand: "Errand", job: RunTask, order: r.Order) -> None: ...

    def conclude(
        self, errand: "Errand", reply: Callable[[object], None], verdict: r.Verdict
    ) -> None:
        """Answer the process's report."""


class _CalledOffError(Exception):
    """The worker is stopping."""


class Errand:
    def __init__(self, site: Site, ticket: int, token: str, papers: Papers) -> None:
        self._site, self._log, self._numbers = site, LogTail(str(papers.log)), itertools.count(1)
        self.ticket, self.token, self.papers = ticket, token, papers
        self.title = ""
        self.beat_seconds: float | None = None
        """None until it is claimed."""
        self.inbox: queue.SimpleQueue[Forked | NotForked | Asked | Exited] = queue.SimpleQueue()
        # The main thread's.
        self.has_process = self.has_reported = self.is_dying = False
        self.deadline: float | None = None
        self.overdue_reason: str | None = None
        self.cause: str | None = None
        """Why the worker is killing it, if that makes it a failed attempt."""

    def run(self, foreman: Foreman) -> None:
        try:
            if self._begin(foreman):
                self._end(self._accompany(foreman))
        except r.GoneError:
            if self.beat_seconds is not None:
                self._site.say("warning", f"{self.title} was given up for lost meanwhile.")
        except _CalledOffError:
            if self._site.closed.is_set():
                return
        self.papers.discard()

    def recover(self, stake: Stake) -> None:
        """Finish the telling of an attempt that an earlier worker ran."""
        self.title, self.beat_seconds = stake.title, _LONGEST_PAUSE_SECONDS
        try:
            if (report := self.papers.report()) is not None:
                self._report(report)
            self._end(f"Worker {self._site.name} was killed while it was running.")
        except r.GoneError:
            self._site.say("warning", f"{self.title} is no longer waited for.")
        except _CalledOffError:
            return
        self.papers.discard()

    def _begin(self, foreman: Foreman) -> bool:
        """Whether it has started. The claim comes last, so a failure before it costs no try."""
        site, brief = self._site, self._persist(r.Inspect(), unless_stopping=True)
        self.title, order = brief.title, brief.order
        if problem := mismatch(brief, site.settings.runner.dags_folder, site.name):
            return self._decline(foreman, problem)
        site.chores.add(foreman.fork, self, Code(order.file, brief.source), order)
        news = self.inbox.get()
        if site.stopping.is_set():
            raise _CalledOffError
        if isinstance(news, NotForked):
            return self._give_up(foreman, news, order)
        assert isinstance(news, Forked)
        token = new_secret()
        self.papers.keep_stake(Stake(token, self.title, news.process))
        job = self._claim(token, order)
        site.chores.add(foreman.start, self, replace(job, log_path=str(self.papers.log)), order)
        return True

    def _claim(self, token: str, order: r.Order) -> RunTask:
        job = self._persist(r.Claim(self._site.name, token, self._site.id))
        self.token, self.beat_seconds = token, order.beat_seconds
        return job

    def _give_up(self, foreman: Foreman, news: NotForked, order: r.Order) -> bool:
        name = self._site.name
        if not news.file_broken:
            return self._decline(foreman, f"Worker {name} cannot run it. {news.reason}")
        if not order.pinned:
            return self._decline(
                foreman, f"Its DAG file does not load on worker {name}. {news.reason}"
            )
        self._claim(new_secret(), order)
        self._end(f"The text that this run began with does not load on {name}: {news.reason}")
        return False

    def _decline(self, foreman: Foreman, reason: str) -> bool:
        self._site.chores.add(foreman.complain, self, reason)
        self._persist(r.Decline(reason), unless_stopping=True)
        return False

    def _accompany(self, foreman: Foreman) -> str:
        """Until its process has ended. Gives the reason, should it not have reported."""
        unanswered: Callable[[object], None] | None = None
        pause_seconds, log_due = _FIRST_PAUSE_SECONDS, time.monotonic() + _LOG_SECONDS
        while True:
            verdict = None
            match self._next(pause_seconds if unanswered else log_due - time.monotonic()):
                case Exited(how=how):
                    return self.cause or f"Its process {how} before it reported a result."
                case Asked(question=TaskReport() as report, reply=reply):
                    verdict, unanswered = self._report(report), reply
                case Asked(question=question, reply=reply):
                    assert not isinstance(question, TaskReport | JobReport | TriggerFired)
                    self._site.chores.add(reply, self._ask(question))
                case None if unanswered:
                    verdict = self._persist(r.GetVerdict())
                    pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)
            if verdict is not None and unanswered:
                self._site.chores.add(foreman.conclude, self, unanswered, verdict)
                unanswered = None
            if time.monotonic() >= log_due:
                self._send_new_lines()
                log_due = time.monotonic() + _LOG_SECONDS

    def _next(self, timeout_seconds: float) -> object:
        with contextlib.suppress(queue.Empty):
            return self.inbox.get(timeout=max(timeout_seconds, 0))
        return None

    def _ask(self, question: AnyQuery) -> object:
        try:
            return as_reply(self._persist(r.Ask(question, next(self._numbers))))
        except (InvalidError, r.GoneError) as refusal:
            return refusal

    def _report(self, report: TaskReport) -> r.Verdict | None:
        try:
            return self._persist(r.Report(report), self.papers.sync)
        except InvalidError as refusal:
            failure = TaskReport(Outcome.FAILED, f"Its result cannot be stored. {refusal}")
            return self._persist(r.Report(failure))

    def _send_new_lines(self) -> None:
        """One try: the file keeps them, and the task's questions must not wait behind them."""
        spans = self._log.pending()
        with contextlib.suppress(UnavailableError, InvalidError, r.GoneError):
            for offset, data in spans:
                self._site.servers.call(self.token, r.AppendLog(offset, data), _FIRST_CALL_SECONDS)
            self._log.confirm(spans)

    def _end(self, reason: str) -> None:
        with contextlib.suppress(InvalidError):
            while spans := self._log.pending(is_over=True):
                for offset, data in spans:
                    self._persist(r.AppendLog(offset, data))
                self._log.confirm(spans)
        # It is what a repeat is told.
        with contextlib.suppress(r.GoneError):
            self._persist(r.End(reason))

    def _persist(
        self,
        call: Query[A],
        before_waiting: Callable[[], None] | None = None,
        *,
        unless_stopping: bool = False,
    ) -> A:
        """Until a server answers, however long that takes."""
        until = self._site.stopping if unless_stopping else self._site.closed
        timeout_seconds, pause_seconds = _FIRST_CALL_SECONDS, _FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            try:
                return self._site.servers.call(self.token, call, timeout_seconds)
            except UnavailableError:
                if before_waiting is not None:
                    before_waiting()
                    before_waiting = None
            if time.monotonic() - began >= timeout_seconds:
                timeout_seconds = min(2 * timeout_seconds, _LONGEST_CALL_SECONDS)
            if until.wait(pause_seconds):
                raise _CalledOffError
            pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)
