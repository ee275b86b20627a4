"""Workers that speak the real protocol to the real operations, and that die and freeze."""

from headwater.model import remote as r
from headwater.model.errors import UnavailableError
from headwater.rules.attempts import overdue_reason
from tools.seeded_faults import user_code
from tools.seeded_faults.processes import DIES
from tools.seeded_faults.task_promises import check_fenced_are_killed

DECLINES = "worker declines a task"
TIMEOUT_SECONDS = 6

_BEAT_SECONDS = 1.0
_AGAIN_SECONDS = 0.5
_FULL_SILENCE_SECONDS = TIMEOUT_SECONDS - 2.5
"""The scheduler counts rounds, and a jump of its clock brings one forward."""


class Worker:
    def __init__(self, world, number):
        self.world, self.time = world, world.time
        self.presence = r.Presence(f"w{number}", f"worker {number}", ("default",), 2)
        self.alive, self._frozen_until = True, 0.0
        self.processes = []
        self.later(_BEAT_SECONDS, self._beat)

    def __str__(self):
        return self.presence.name

    @property
    def frozen(self):
        return self.time.seconds < self._frozen_until

    @property
    def has_room(self):
        return not self.frozen and len(self.processes) < self.presence.concurrency

    def later(self, seconds, action, *arguments):
        self.time.after(seconds, self._when_awake, action, arguments)

    def _when_awake(self, action, arguments):
        if self.frozen:
            self.later(self._frozen_until - self.time.seconds, action, *arguments)
        elif self.alive:
            action(*arguments)

    def take(self, token):
        self.processes.append(RemoteProcess(self, token))

    def freeze(self):
        self.time.fault("worker freezes", self)
        self._frozen_until = self.time.seconds + self.time.rng.uniform(1, 14)
        self.later(0, self.world.broker.deliver)

    def die(self):
        self.time.fault("worker dies", self)
        self.alive = False
        for process in self.processes:
            process.vanish()

    def _beat(self):
        self.later(_BEAT_SECONDS, self._beat)
        if not (claimed := [each for each in self.processes if each.job is not None]):
            return
        try:
            verdicts = self.world.server.call("", r.Beat(tuple(each.token for each in claimed)))
        except UnavailableError:
            return
        for process, may_go_on in zip(claimed, verdicts, strict=True):
            process.note_beat()
            if not may_go_on:
                process.exit("was killed by SIGTERM")
        check_fenced_are_killed(self.world.ledger, [each for each in claimed if each.alive])


class RemoteProcess:
    """One message from the broker, and the attempt that it leads to if the claim is granted."""

    signalled = False

    def __init__(self, worker, message):
        self._worker, self._world, self.time = worker, worker.world, worker.time
        self.pid = next(self._world.pids)
        self.token = message
        self.job = self.task = None
        self.alive, self.reported = True, False
        self._heard_at = self.time.seconds
        self._was_silent = self._said_so = self._report_is_stored = False
        self._questions = 0
        worker.later(0, self._call, r.Inspect(), self._prepare)

    def __str__(self):
        return f"process {self.pid}"

    def later(self, seconds, action, *arguments):
        self._worker.later(seconds, lambda: self.alive and action(*arguments))

    def _call(self, call, then):
        try:
            answer = self._world.server.call(self.token, call)
        except UnavailableError:
            self._worker.later(_AGAIN_SECONDS, self._call, call, then)
        except r.GoneError:
            self._leave()
        else:
            then(answer)

    def _prepare(self, brief):
        if self.time.strikes(DECLINES, self._worker):
            self._call(r.Decline("Its file is missing here."), self._leave)
            return
        claim = r.Claim(str(self._worker), f"token {self.pid:032}", self._worker.presence.id)
        self.later(0.01, self._call, claim, lambda job: self._run(claim, brief.order, job))

    def _run(self, claim, order, job):
        self.token, self.task = claim.token, job
        self._world.processes[self.pid] = self
        user_code.begin(self._world, self, job)
        if order.time_limit is not None:
            reason = overdue_reason(order.time_limit)
            self.later(order.time_limit.total_seconds(), lambda: self.reported or self.exit(reason))

    def ask(self, question, then):
        self._questions += 1
        self._call(r.Ask(question, self._questions), then)

    def report(self, report):
        if self.time.strikes(DIES, self):
            self.exit("was killed by SIGKILL")
            return
        self.reported = True
        self._world.ledger.reported(self, report)
        self._call(r.Report(report), lambda verdict: self._await(report, verdict))

    def _await(self, report, verdict):
        self._report_is_stored = True
        if verdict is None:
            self.later(0.3, self._call, r.GetVerdict(), lambda found: self._await(report, found))
        else:
            self._world.ledger.answered(self, report, verdict.instance)
            self.exit()

    def exit(self, how="exited with code 0"):
        if self.alive:
            self.vanish()
            self.time.note(self, "{}", how)
            self._said_so = True
            self._call(r.End(how), self._leave)

    def vanish(self):
        self.alive = False
        self._world.processes.pop(self.pid, None)

    def _leave(self, answer=None):
        self.vanish()
        if self in self._worker.processes:
            self._worker.processes.remove(self)
            self._world.broker.deliver()

    def note_beat(self):
        self._was_silent = not self._is_heard()
        self._heard_at = self.time.seconds

    def _is_heard(self):
        return not self._was_silent and self.time.seconds - self._heard_at < _FULL_SILENCE_SECONDS

    def is_led_by(self, scheduler):
        return self._is_heard()

    def counts_against(self, other):
        """One that fell silent may have been given up, and then its slot is another's."""
        return self._is_heard()

    def is_lost_to(self, scheduler):
        """Only by its own word, or by a full silence since the last long outage."""
        since = max(self._heard_at, self._world.long_outage_ended_at())
        is_silent = self.time.seconds - since >= _FULL_SILENCE_SECONDS
        return not self._report_is_stored and (self._said_so or is_silent)
