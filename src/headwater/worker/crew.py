"""A worker's attempts and their processes. Only `accept` and the counts are for other threads."""

import collections
import functools
import itertools
import threading
import time
from collections.abc import Callable, Collection

from msgspec.structs import replace

from headwater.executors.protocol import Code
from headwater.model.errors import HeadwaterError
from headwater.model.jobs import JobReport, RunTask, TaskReport, TriggerFired
from headwater.model.notices import Asked, Exited, Forked, NotForked
from headwater.model.remote import Order, Verdict
from headwater.rules.attempts import (
    KILL_GRACE_SECONDS,
    TIME_FOR_CALLBACKS,
    TIME_TO_NOTICE_A_TIMEOUT,
    overdue_reason,
)
from headwater.worker.errand import Errand
from headwater.worker.heart import Heart
from headwater.worker.import_questions import ImportQuestions
from headwater.worker.site import Site
from headwater.worker.spool import Spool

_LAST_WORDS_SECONDS = 3.0


class Crew:
    def __init__(self, site: Site, spool: Spool, concurrency: int) -> None:
        self._site, self._spool, self._concurrency = site, spool, concurrency
        self._tickets = itertools.count(1)
        self._errands: dict[int, Errand] = {}
        self._threads: dict[int, threading.Thread] = {}
        self._imports = ImportQuestions(site, lambda: [each.token for each in self._all()])
        self._complaints: collections.deque[str] = collections.deque(maxlen=100)
        self.on_room: Callable[[], None] = lambda: None
        self._recover()
        Heart(site, self._all, self._fence)

    def __len__(self) -> int:
        return len(self._errands)

    def has_room(self) -> bool:
        """One that has reported holds no slot, as with the scheduler."""
        busy = sum(not each.has_reported for each in self._all())
        return busy < self._concurrency and not self._site.stopping.is_set()

    def accept(self, token: str) -> None:
        """A message that is let fall is sent again."""
        if self.has_room() and all(each.token != token for each in self._all()):
            errand = Errand(self._site, next(self._tickets), token, self._spool.new_papers())
            self._launch(errand, lambda: errand.run(self))
            self._imports.new_token.set()

    def step(self, also: Collection[int], longest_seconds: float) -> None:
        site = self._site
        deadlines = [each.deadline - time.monotonic() for each in self._all() if each.deadline]
        waking = [site.chores.bell.descriptor, *also]
        for notice in site.executor.wait(max(min([longest_seconds, *deadlines]), 0), waking):
            if isinstance(notice, Asked) and notice.ticket is None:
                self._imports.add(notice)
            elif isinstance(notice, Forked | NotForked | Asked | Exited):
                self._pass_on(notice)
        site.chores.do_all()
        for errand in self._all():
            if errand.deadline is not None and errand.deadline <= time.monotonic():
                errand.cause = None if errand.has_reported else errand.overdue_reason
                self._kill(errand)

    def drain(self) -> None:
        """Those that are not claimed are left to other workers."""
        self._site.stopping.set()
        for errand in self._all():
            if errand.beat_seconds is None:
                errand.inbox.put(NotForked(errand.ticket, "The worker is stopping."))

    def close(self) -> None:
        """Kill what runs. What no server has taken in a moment stays in the spool."""
        self.drain()
        self._site.executor.close()
        for errand in self._all():
            errand.inbox.put(Exited(errand.ticket, f"was stopped with worker {self._site.name}"))
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        for thread in list(self._threads.values()):
            thread.join(max(deadline - time.monotonic(), 0))
        self._site.closed.set()

    def fork(self, errand: Errand, code: Code, order: Order) -> None:
        self._imports.follow_secrets(order.secrets_mark)
        errand.has_process = True
        executor = self._site.executor
        if process := executor.take_spare(errand.ticket, code, order.shares_process):
            errand.inbox.put(Forked(errand.ticket, process))
        else:
            executor.fork(errand.ticket, code)

    def complain(self, errand: Errand, reason: str) -> None:
        """An attempt is offered again every few seconds, so each reason is told once."""
        if reason not in self._complaints:
            self._complaints.append(reason)
            self._site.say("warning", f"{errand.title} is declined. {reason}")

    def start(self, errand: Errand, job: RunTask, order: Order) -> None:
        self._site.executor.send(errand.ticket, replace(job, shares_process=order.shares_process))
        if order.time_limit is not None:
            limit = order.time_limit + TIME_TO_NOTICE_A_TIMEOUT
            errand.deadline = time.monotonic() + limit.total_seconds()
            errand.overdue_reason = overdue_reason(order.time_limit)
        if order.expected:
            expected = {Code(file): count for file, count in order.expected.items()}
            self._site.executor.expect(errand.ticket, expected)
        self._site.say("info", f"{errand.title} started.")

    def conclude(self, errand: Errand, reply: Callable[[object], None], verdict: Verdict) -> None:
        reply(verdict.instance)
        errand.deadline = time.monotonic() + TIME_FOR_CALLBACKS.total_seconds()
        state = f"is {verdict.instance.state}" if verdict.instance else "was cleared or marked"
        self._site.say("info", f"{errand.title} {state}.")

    def _all(self) -> list[Errand]:
        return list(self._errands.values())

    def _recover(self) -> None:
        for papers in self._spool.left_over():
            if (stake := papers.stake()) is None:
                papers.discard()
                continue
            self._site.executor.kill_orphan(stake.process)
            errand = Errand(self._site, next(self._tickets), stake.token, papers)
            errand.has_reported = True
            self._launch(errand, functools.partial(errand.recover, stake))

    def _launch(self, errand: Errand, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except HeadwaterError as error:
                self._site.say("warning", f"{errand.title or 'A task'} cannot be run. {error}")
            finally:
                self._site.chores.add(self._dismiss, errand)

        thread = threading.Thread(target=run, name=f"attempt {errand.ticket}", daemon=True)
        self._errands[errand.ticket], self._threads[errand.ticket] = errand, thread
        try:
            thread.start()
        except RuntimeError:
            del self._errands[errand.ticket], self._threads[errand.ticket]

    def _pass_on(self, notice: Forked | NotForked | Asked | Exited) -> None:
        errand = self._errands.get(notice.ticket or 0)
        if errand is None:
            return
        if isinstance(notice, Asked) and not self._is_for_a_server(errand, notice):
            notice.reply(None)
            return
        errand.inbox.put(notice)
        if isinstance(notice, NotForked | Exited):
            errand.has_process, errand.deadline = False, None
            if errand.ticket not in self._threads:
                self._dismiss(errand)

    def _is_for_a_server(self, errand: Errand, asked: Asked) -> bool:
        """A result is on the disk before any thread waits with it."""
        if (
            isinstance(asked.question, JobReport | TriggerFired)
            or errand.ticket not in self._threads
        ):
            return False
        if isinstance(asked.question, TaskReport):
            if errand.has_reported or errand.cause:
                return False
            errand.papers.keep_report(asked.question)
            errand.has_reported, errand.deadline = True, None
            self.on_room()
        return True

    def _dismiss(self, errand: Errand) -> None:
        """Its thread has ended. It holds its slot until its process has too."""
        self._threads.pop(errand.ticket, None)
        if errand.has_process:
            self._kill(errand)
            return
        errand.papers.discard()
        self._errands.pop(errand.ticket, None)
        self.on_room()

    def _kill(self, errand: Errand) -> None:
        errand.deadline = None
        if errand.has_process and not errand.is_dying:
            errand.is_dying = True
            self._site.executor.kill(errand.ticket, KILL_GRACE_SECONDS)

    def _fence(self, errand: Errand) -> None:
        if errand.has_process and not errand.is_dying:
            self._site.say("warning", f"{errand.title} was called off, and is killed.")
            self._kill(errand)
