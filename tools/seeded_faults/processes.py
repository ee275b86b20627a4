"""An executor of virtual processes, which may be slow, die, or repeat themselves."""

import itertools

from headwater.model.jobs import RunTask
from headwater.model.notices import Asked, Exited, Forked, Loaded, NotForked, ProcessId, Removed
from tools.seeded_faults import user_code
from tools.seeded_faults.connections import Crash
from tools.seeded_faults.timeline import Violation

NO_FORK = "fork fails"
SLOW_FORK = "slow fork"
SLOW_IMPORT = "slow import"
DIES = "process dies, and its report is lost"
REPEATS = "report comes twice"
IGNORES_KILL = "process ignores SIGTERM, and reports late"
CRASH_IN_EFFECTS = "crash between a commit's effects"

_ORPHAN_SECONDS = 8


class Asleep(BaseException):
    """Gives control back to the timeline, where a real scheduler would block."""

    def __init__(self, seconds):
        self.seconds = seconds


class Process:
    is_listed = True

    def __init__(self, executor, ticket):
        self.executor, self.ticket = executor, ticket
        self.time = executor.time
        self.pid = next(executor.world.pids)
        self.alive, self.forked, self.signalled, self.reported = True, False, False, False
        self.job = None
        self.triggers, self.fired = {}, {}

    def __str__(self):
        return f"process {self.pid}"

    @property
    def host(self):
        return self.executor.owner.host

    @property
    def task(self):
        return self.job if isinstance(self.job, RunTask) else None

    def is_led_by(self, scheduler):
        return self.executor.owner is scheduler

    def counts_against(self, other):
        return self.host == other.host

    def is_lost_to(self, scheduler):
        """Whether its result can no longer reach that scheduler."""
        return (
            not self.is_led_by(scheduler) or scheduler.closing or not (self.alive or self.reported)
        )

    def later(self, seconds, action, *arguments):
        self.time.after(seconds, lambda: self.alive and action(*arguments))

    def ask(self, question, then):
        def reply(answer):
            self.executor.world.ledger.answered(self, question, answer)
            self.later(0, then, answer)

        self.executor.tell(Asked(self.ticket, question, reply))

    def report(self, report):
        if self.time.strikes(DIES, self):
            self.exit("was killed by SIGKILL")
            return
        self.reported = True
        self.executor.world.ledger.reported(self, report)
        lingering = self.time.rng.choice((0, 0, 0, 0, 1))
        self.ask(report, lambda _: self.later(lingering, self.exit))
        if self.time.strikes(REPEATS, self):
            self.later(self.time.rng.choice((0, 0.5)), self.ask, report, lambda _: None)

    def exit(self, how="exited with code 0"):
        if self.alive:
            self.vanish()
            self.time.note(self, "{}", how)
            self.executor.tell(Exited(self.ticket, how))

    def vanish(self):
        self.alive = False
        del self.executor.processes[self.ticket]
        self.executor.world.processes.pop(self.pid, None)


class Executor:
    def __init__(self, world, owner):
        self.world, self.time, self.owner = world, world.time, owner
        self.processes = {}
        self.notices = []
        self.woken = False
        self._importing = {}
        self._broken = set()
        self._imports = itertools.count()
        self._put_off = []
        """Files that the store is up to date with. They are imported only when asked for."""
        for file in world.project.present():
            if world.imports_lazily and self._is_stored(file):
                self._put_off.append(file)
            else:
                self.reload(file)

    def _is_stored(self, file):
        ledger, dags = self.world.ledger, self.world.project.load(file).dags
        return bool(dags) and all(map(ledger.is_loaded, dags))

    def tell(self, notice):
        self.notices.append(notice)
        self.owner.rouse()

    def reload(self, file):
        if file in self._put_off:
            self._put_off.remove(file)
        self._importing[file] = (number := next(self._imports), self.time.seconds)
        slow = self.time.strikes(SLOW_IMPORT, file)
        self.time.after(self.time.rng.choice((2, 12)) if slow else 0, self._imported, file, number)

    def _imported(self, file, number):
        if self._importing.get(file, (None,))[0] == number:
            del self._importing[file]
            project = self.world.project
            self._broken.discard(file)
            self._broken |= {file} & (project.broken | project.removed)
            self.tell(Removed(file) if file in project.removed else Loaded(project.load(file)))

    def abandon(self):
        """The scheduler was killed. A process that has its job may outlive it."""
        for process in list(self.processes.values()):
            if process.job is None or process.reported or self.time.chance(0.5):
                process.vanish()
            else:
                process.later(_ORPHAN_SECONDS, process.exit, "finds its scheduler gone")

    def check_for_orphans(self):
        for each in self.world.processes.values():
            local = isinstance(each, Process) and each.host == self.owner.host and each.is_listed
            if local and each.task and not each.reported and not each.executor.owner.alive:
                raise Violation("no orphans", f"{each} goes on, though {self.owner} has started")

    def wait(self, timeout_seconds, also=()):
        if not self.woken:
            raise Asleep(0 if self.notices else timeout_seconds)
        notices, self.notices, self.woken = self.notices, [], False
        return notices

    def files(self):
        return self.world.project.present()

    @property
    def is_importing(self):
        return bool(self._importing)

    def is_settled(self, patience_seconds):
        waited = (self.time.seconds - since for _, since in self._importing.values())
        told = not any(isinstance(notice, Loaded) for notice in self.notices)
        return told and all(seconds > patience_seconds for seconds in waited)

    def secrets_changed(self, variables, connections):
        """No file reads any."""

    def warm(self, file):
        if file in self._put_off:
            self.reload(file)

    def expect(self, ticket, tasks):
        """Whether a spare is there is left to chance."""

    def take_spare(self, ticket, code, shared, log_path=None):
        if code.source is not None or code.file in self._broken or self.time.chance(0.5):
            return None
        process = self.processes[ticket] = Process(self, ticket)
        process.forked, self.world.processes[process.pid] = True, process
        return ProcessId(process.pid, 0.0)

    def fork(self, ticket, code=None):
        self._may_crash()
        process = self.processes[ticket] = Process(self, ticket)
        delay = self.time.rng.uniform(0.2, 3) if self.time.strikes(SLOW_FORK, process) else 0
        process.later(delay, self._forked, process, code)

    def _forked(self, process, code):
        broken = code is not None and code.source is None and code.file in self._broken
        if broken or self.time.strikes(NO_FORK, process):
            process.vanish()
            self.tell(NotForked(process.ticket, "It could not be forked.", broken))
        else:
            process.forked = True
            self.world.processes[process.pid] = process
            self.tell(Forked(process.ticket, ProcessId(process.pid, 0.0)))

    def fork_triggerer(self, ticket):
        self.fork(ticket)

    def fork_courier(self, ticket):
        self.fork(ticket)

    def send(self, ticket, message):
        self._may_crash()
        if self.world.has_standby and self.world.ledger.leader is not self.owner:
            raise Violation("fenced", f"{self.owner} starts user code after it was deposed")
        if process := self.processes.get(ticket):
            user_code.begin(self.world, process, message)

    def kill(self, ticket, grace_seconds):
        self._may_crash()
        process = self.processes.get(ticket)
        if process is None:
            return
        process.signalled = True
        if not process.forked:
            process.vanish()
            self.tell(NotForked(ticket, "It was called off."))
        elif process.job is not None and self.time.strikes(IGNORES_KILL, process):
            process.later(grace_seconds, process.exit, "was killed by SIGKILL")
        else:
            process.exit("was killed by SIGTERM")

    def kill_orphan(self, known):
        process = self.world.processes.get(known.pid)
        if process is not None and process.host == self.owner.host:
            process.exit("was killed as an orphan")
        elif process is not None:
            # The virtual hosts have one name, so each clears the other's list. Real ones do not.
            process.is_listed = False

    def close(self):
        for process in list(self.processes.values()):
            process.vanish()

    def _may_crash(self):
        if self.time.strikes(CRASH_IN_EFFECTS, self.owner):
            raise Crash
