"""Running user code in processes on this machine."""

import functools
import itertools
import time
from collections.abc import Collection, Mapping

from headwater.executors import orphans
from headwater.executors.dag_files import DagFiles
from headwater.executors.import_queue import ImportQueue
from headwater.executors.imports import ImportResult, ImportSite
from headwater.executors.process import Process
from headwater.executors.protocol import Code
from headwater.executors.reactor import Reactor
from headwater.executors.section_file import SectionFile
from headwater.executors.spares import Spares
from headwater.executors.warden import Warden
from headwater.executors.warm_parents import MAX_AGE_SECONDS, WarmParent, WarmParents
from headwater.executors.zygote import Zygote
from headwater.model.errors import InvalidError
from headwater.model.forking import ServeAlert, ServeTriggers
from headwater.model.jobs import CancelTrigger, Job, SendAlert, StartTrigger
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Exited, Forked, NotForked, Notice, ProcessId
from headwater.model.settings import Settings
from headwater.project.discovery import Discovery, NoDiscovery
from headwater.system.sessions import describe_exit

_Greeting = ServeTriggers | ServeAlert

_RENEWAL_AGE_SECONDS = MAX_AGE_SECONDS * 2 / 3
"""A parent used at this age gets a successor, so that a busy file never waits for an import."""


class LocalExecutor:
    """An `Executor` for one thread. Processes are heard, and imports started, only in `wait`."""

    def __init__(
        self, settings: Settings, *, watch: bool, only: str | None = None, scan: bool = True
    ) -> None:
        """`only` narrows the DAGs folder to one file, whatever `.airflowignore` says of it.

        Without `scan`, no file is told of, and each is imported only when a job needs it.
        """
        sections = SectionFile(settings.runner, covers_all=scan and only is None)
        self._settings = settings
        self._notices: list[Notice] = []
        self._waiting: dict[Code, list[int]] = {}
        self._processes: dict[int, Process] = {}
        self._wanted_warm: set[Code] = set()
        self._closed = False
        self._reactor = Reactor()
        self._zygote = Zygote(self._reactor, settings)
        self._warden = Warden(settings)
        site = ImportSite(self._reactor, self._zygote, settings, self._notices.append)
        self._imports = ImportQueue(site, self._imported)
        self._parents = WarmParents(settings, self._reactor)
        self._spares = Spares(self._reactor, self._parents, settings.parallelism, self.warm)
        discovery = Discovery(settings, only) if scan else NoDiscovery(settings)
        self._files = DagFiles(site, self._imports, self._parents, discovery, sections, watch=watch)

    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        deadline = time.monotonic() + timeout_seconds
        self._spares.fork_pressing()
        while True:
            self._imports.advance()
            patience_seconds = 0.0 if self._notices else deadline - time.monotonic()
            woken = self._reactor.turn(patience_seconds, also)
            if woken or self._notices or time.monotonic() >= deadline:
                break
        self._imports.advance()
        notices = self._notices.copy()
        self._notices.clear()
        return notices

    def files(self) -> Collection[str]:
        return self._files.names()

    def is_settled(self, patience_seconds: float) -> bool:
        return self._files.is_settled(patience_seconds)

    def secrets_changed(self, variables: Collection[str], connections: Collection[str]) -> None:
        keys, conn_ids = set(variables), set(connections)
        self._files.reload(lambda inputs: inputs.read_any(keys, conn_ids))

    def warm(self, file: str) -> None:
        code = Code(file)
        if (parent := self._parents.fresh(code)) is not None:
            parent.used_at = time.monotonic()
            self._renew_if_old(parent)
        elif self._parents.has_room():
            self._wanted_warm.add(code)
            self._imports.request(code)
        self._imports.hurry(code)

    def expect(self, ticket: int, tasks: Mapping[Code, int]) -> None:
        if ticket in self._processes:
            room = self._settings.max_warm_parents - 1
            self._spares.expect(ticket, dict(itertools.islice(tasks.items(), room)))

    def take_spare(
        self, ticket: int, code: Code, shared: bool, log_path: str | None = None
    ) -> ProcessId | None:
        parent = self._parents.fresh(code)
        if parent is None or (process := self._spares.take(parent, shared, log_path)) is None:
            return None
        parent.used_at = time.monotonic()
        self._employ(ticket, process, parent)
        self._renew_if_old(parent)
        return _identity(process)

    def fork(self, ticket: int, code: Code) -> None:
        if (parent := self._parents.fresh(code)) is not None:
            self._assign(ticket, parent)
            self._renew_if_old(parent)
        else:
            self._waiting.setdefault(code, []).append(ticket)
            # Where no file is watched, nothing else stops an import of text that was replaced.
            self._imports.restart(lambda inputs: inputs.changed())
            self._imports.demand(code)

    def fork_triggerer(self, ticket: int) -> None:
        self._fork_bare(ticket, "trigger process", ServeTriggers(self._settings.runner))

    def fork_courier(self, ticket: int) -> None:
        self._fork_bare(ticket, "courier", ServeAlert(self._settings.runner))

    def _fork_bare(self, ticket: int, role: str, greeting: _Greeting) -> None:
        try:
            process = self._zygote.fork(role)
        except OSError as error:
            self._notices.append(NotForked(ticket, _no_room(error)))
            return
        self._adopt(ticket, process)
        process.on_started = functools.partial(self._started, ticket, process, greeting)

    def send(self, ticket: int, message: Job | SendAlert | StartTrigger | CancelTrigger) -> None:
        if (process := self._processes.get(ticket)) is not None:
            try:
                process.send(message)
            except InvalidError as too_large:
                process.kill(f"could not be given its work: {too_large}")
            if process.pid is not None and isinstance(message, Job):
                self._warden.watch(process.pid, getattr(message, "log_path", None))

    def kill(self, ticket: int, grace_seconds: float) -> None:
        process = self._processes.get(ticket)
        if process is not None and process.pid is not None:
            process.terminate(grace_seconds)
            return
        if process is not None:
            del self._processes[ticket]
            process.disown()
            process.kill()
        elif not self._stop_waiting(ticket):
            return
        self._notices.append(NotForked(ticket, "The process was called off before it started."))

    def kill_orphan(self, process: ProcessId) -> None:
        orphans.kill_orphan(process, self._settings.runner.project_folder)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._imports.close()
        self._zygote.close()
        self._warden.close()
        self._files.close()
        self._reactor.close()

    def _stop_waiting(self, ticket: int) -> bool:
        for tickets in self._waiting.values():
            if ticket in tickets:
                tickets.remove(ticket)
                return True
        return False

    def _renew_if_old(self, parent: WarmParent) -> None:
        if parent.fork_safe and parent.age_seconds > _RENEWAL_AGE_SECONDS:
            self._imports.request(parent.code)

    def _imported(self, result: ImportResult) -> None:
        code, process = result.code, result.process
        if code.source is None:
            self._files.record(result)
        tickets = self._waiting.pop(code, [])
        wanted = bool(tickets) or code in self._wanted_warm
        self._wanted_warm.discard(code)
        if process is not None and result.load.dags and (wanted or result.load.fork_safe):
            parent = self._parents.add(result, process)
            if wanted:
                parent.used_at = time.monotonic()
            self._serve(tickets, parent)
            self._parents.trim()
            self._spares.notice_parent()
            return
        self._parents.retire(code)
        if process is not None:
            process.kill()
        for ticket in tickets:
            self._notices.append(NotForked(ticket, _why_broken(result.load), file_broken=True))

    def _serve(self, tickets: list[int], parent: WarmParent) -> None:
        served = len(tickets) if parent.fork_safe else 1
        for ticket in tickets[:served]:
            self._assign(ticket, parent)
        if rest := tickets[served:]:
            self._waiting[parent.code] = rest
            self._imports.demand(parent.code, len(rest))

    def _assign(self, ticket: int, parent: WarmParent) -> None:
        parent.used_at = time.monotonic()
        try:
            process = self._spares.take_any_fresh(parent) or self._parents.use(parent)
        except OSError as error:
            self._notices.append(NotForked(ticket, _no_room(error)))
            return
        self._employ(ticket, process, parent)
        process.on_started = functools.partial(self._started, ticket, process, None)
        if process.pid is not None:
            process.on_started()

    def _employ(self, ticket: int, process: Process, parent: WarmParent) -> None:
        self._adopt(ticket, process)
        process.on_vacant = functools.partial(self._vacated, ticket, parent)
        process.on_spent = functools.partial(self._spent, ticket)

    def _adopt(self, ticket: int, process: Process) -> None:
        self._processes[ticket] = process
        process.disown()
        process.on_asked = lambda question, reply: self._notices.append(
            Asked(ticket, question, reply)
        )
        process.on_ended = functools.partial(self._ended, ticket)

    def _started(self, ticket: int, process: Process, greeting: _Greeting | None) -> None:
        if greeting is not None:
            process.send(greeting)
        self._notices.append(Forked(ticket, _identity(process)))

    def _vacated(self, ticket: int, parent: WarmParent) -> None:
        """For the scheduler, that is the end of the process."""
        process = self._processes[ticket]
        self._ended(ticket, "left its task")
        self._spares.give_back(parent, process)

    def _spent(self, ticket: int) -> None:
        process = self._processes[ticket]
        self._ended(ticket, describe_exit(0))
        self._spares.dismiss_in_a_lull(process)

    def _ended(self, ticket: int, how: str) -> None:
        self._spares.job_ended(ticket)
        if (pid := self._processes.pop(ticket).pid) is None:
            self._notices.append(NotForked(ticket, f"The process {how}."))
        else:
            self._notices.append(Exited(ticket, self._warden.release(pid, how)))


def _identity(process: Process) -> ProcessId:
    assert process.pid is not None
    return ProcessId(process.pid, process.started_at)


def _no_room(error: OSError) -> str:
    return f"The process could not be started: {error.strerror}."


def _why_broken(load: FileLoad) -> str:
    if not load.errors:
        return f"{load.file} defines no DAG."
    error = load.errors[0]
    place = f"{load.file}, line {error.line}" if error.line else load.file
    return f"{place}: {error.message}"
