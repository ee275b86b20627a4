"""One import of one file in a new process, from the fork to its result."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from headwater.executors.crashes import crashed_load
from headwater.executors.process import Process
from headwater.executors.protocol import Code
from headwater.executors.reactor import Reactor, Timer
from headwater.executors.zygote import Zygote
from headwater.model.forking import Import, Imported, Stamp
from headwater.model.framing import Question
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Notice
from headwater.model.queries import GetConnection, GetVariable, ListVariableKeys, SetVariable
from headwater.model.settings import Settings
from headwater.system.stamps import stamp_of

_OVERDUE_SECONDS = 5.0
"""An import keeps its own time limit. This much later it is killed, in case it is stopped."""


@dataclass(slots=True)
class Inputs:
    """What an import read, and so what makes its result out of date."""

    stamps: dict[str, Stamp] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    prefixes: set[str] = field(default_factory=set)
    own_variables: set[str] = field(default_factory=set)
    """Those that it set itself, which must not call for another import."""
    connections: set[str] = field(default_factory=set)

    def note(self, question: Question) -> None:
        match question:
            case GetVariable():
                self.variables.add(question.key)
            case ListVariableKeys():
                self.prefixes.add(question.prefix)
            case SetVariable():
                self.own_variables.add(question.key)
            case GetConnection():
                self.connections.add(question.conn_id)

    def read_any(self, variables: set[str], connections: set[str]) -> bool:
        prefixes = tuple(self.prefixes)
        return not self.connections.isdisjoint(connections) or any(
            key in self.variables or key.startswith(prefixes)
            for key in variables - self.own_variables
        )

    def changed(self, stamp: Callable[[str], Stamp] = stamp_of) -> bool:
        return any(stamp(path) != seen for path, seen in self.stamps.items())


@dataclass(frozen=True, slots=True)
class ImportResult:
    code: Code
    load: FileLoad
    inputs: Inputs
    process: Process | None
    """None if the import ended it."""


@dataclass(frozen=True, slots=True)
class ImportSite:
    """What every import works with."""

    reactor: Reactor
    zygote: Zygote
    settings: Settings
    tell: Callable[[Notice], None]


class RunningImport:
    def __init__(
        self,
        site: ImportSite,
        code: Code,
        urgent: bool,
        on_done: Callable[["RunningImport", ImportResult | str], None],
    ) -> None:
        """`on_done` gets words in place of a result if the file was not to blame."""
        self.code = code
        self.urgent = urgent
        self.inputs = Inputs()
        self._site = site
        self._on_done = on_done
        self._began: float | None = None
        self._pipe: tuple[int, ...] = ()
        self._deadline: Timer | None = None
        self._overdue = False
        self.process = site.zygote.fork("warm parent")
        self.process.on_started = self._begin
        self.process.on_asked = self._asked
        self.process.on_imported = self._imported
        self.process.on_ended = self._ended

    @property
    def age_seconds(self) -> float:
        return 0.0 if self._began is None else time.monotonic() - self._began

    def cancel(self) -> None:
        self.process.disown()
        self.process.kill()
        self.process.hang_up()
        self._release()

    def _begin(self) -> None:
        settings = self._site.settings
        try:
            self._pipe = os.pipe()
        except OSError as error:
            self.process.kill(f"could not be started: {error.strerror}")
            return
        for end in self._pipe:
            os.set_blocking(end, False)
        self._began = time.monotonic()
        if self.code.source is None:
            path = os.path.join(settings.runner.dags_folder, self.code.file)
            self.inputs.stamps[path] = stamp_of(path)
        limit = settings.import_timeout_seconds
        self._deadline = self._site.reactor.after(limit + _OVERDUE_SECONDS, self._time_out)
        request = Import(settings.runner, self.code.file, limit, self.code.source)
        self.process.send(request, self._pipe[1])

    def _time_out(self) -> None:
        self._overdue = True
        self.process.kill()

    def _asked(self, question: Question, reply: Callable[[object], None]) -> None:
        self.inputs.note(question)
        self._site.tell(Asked(None, question, reply))

    def _imported(self, message: Imported) -> None:
        if self.process.ended:
            return
        self.process.disown()
        self.process.on_asked = self._asked
        self._report(message.load, message.stamps, self.process)

    def _ended(self, how: str) -> None:
        if self._began is None or self.process.orphaned:
            self._release()
            self._on_done(self, how)
            return
        try:
            stack = os.read(self._pipe[0], 65536).decode(errors="replace")
        except BlockingIOError:
            stack = ""
        load = crashed_load(self.code.file, how, stack, self._overdue, self._site.settings)
        self._report(load, {path: stamp_of(path) for path in load.opened}, None)

    def _report(self, load: FileLoad, stamps: dict[str, Stamp], process: Process | None) -> None:
        self._release()
        settings, inputs = self._site.settings, self.inputs
        home = os.path.join(settings.home, "")
        if not os.path.join(settings.runner.dags_folder, "").startswith(home):
            stamps = {path: seen for path, seen in stamps.items() if not path.startswith(home)}
        inputs.stamps = stamps | inputs.stamps
        load = replace(
            load,
            opened=tuple(stamps),
            variables=tuple(sorted(inputs.variables)),
            connections=tuple(sorted(inputs.connections)),
        )
        self._on_done(self, ImportResult(self.code, load, inputs, process))

    def _release(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
        for end in self._pipe:
            os.close(end)
        self._pipe = ()
