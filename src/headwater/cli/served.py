"""The server's end of a remote command: the same code, with the caller's terminal left out.

Only a command's own parameters can be given, so nothing here can name a home or a store.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from headwater.api.access import permitted
from headwater.api.own.commands import Line, Work
from headwater.api.posting import postable_asset
from headwater.cli.files import Files
from headwater.cli.invocation import SHARED_PARAMETERS, Invocation
from headwater.cli.main import main
from headwater.cli.output import Output
from headwater.cli.remote_roles import role_for
from headwater.model import commands
from headwater.model.access import Caller, Role
from headwater.model.commands import Argument, CommandCall, Ended
from headwater.model.errors import HeadwaterError, InvalidError, UnavailableError
from headwater.model.events import StoredAsset
from headwater.model.jobs import Job, JobReport
from headwater.model.secrets import Connection, Variable
from headwater.model.settings import Settings
from headwater.rules.sensitive_names import sensitive_words
from headwater.rules.shown_secrets import shown_connection, shown_variable
from headwater.store.database import Database, Transaction


class _UnconfirmedError(Exception):
    """The command stops at a question, and is called again with the answer."""


class _RelayedOutput(Output):
    def __init__(self, call: CommandCall, line: Line) -> None:
        super().__init__(call.form)
        self._call, self._line = call, line
        self.answers_left = call.confirmed

    @property
    def is_terminal(self) -> bool:
        return self._call.is_terminal

    def show(self, frame: commands.Shown) -> None:
        """What comes before a question that has been answered has been seen."""
        if self.answers_left <= 0:
            self._line.send(frame)


class _CallersFiles(Files):
    def __init__(self, call: CommandCall, line: Line) -> None:
        self._call, self._line = call, line

    def read(self, file: str, form: str | None) -> dict[str, Any]:
        if self._call.entries is None:
            raise InvalidError("An import needs the entries of its file. The server opens none.")
        return self._call.entries

    def write(self, file: str, text: str) -> None:
        self._line.send(commands.Exported(text))


class _Served(Invocation):
    out: _RelayedOutput

    def __init__(
        self, call: CommandCall, caller: Caller, database: Database, settings: Settings, line: Line
    ) -> None:
        super().__init__(_RelayedOutput(call, line), None, None, None)
        self._call, self._caller, self._database, self._line = call, caller, database, line
        self.settings, self.files = settings, _CallersFiles(call, line)
        core = settings.runner.airflow_config.get("core", {})
        self._sensitive = sensitive_words(core.get("sensitive_var_conn_names", ""))

    @property
    def caller(self) -> Caller:
        return self._caller

    def settings_for(self, path: Path | None, **flags: object) -> Settings:
        raise InvalidError("A server reads no project for a remote caller.")

    @contextmanager
    def store(self, *, create: bool = False) -> Iterator[Database]:
        yield self._database

    def audit(self, tx: Transaction) -> None:
        """Every change comes by here, so a viewer's is undone whatever the table of roles says."""
        permitted(self._caller, Role.POSTER)
        super().audit(tx)

    def will_ask(self, yes: bool) -> bool:
        return not yes and not self.out.for_programs and self._call.can_confirm

    def confirm(self, question: str) -> None:
        if self.out.answers_left <= 0:
            raise _UnconfirmedError(question)
        self.out.answers_left -= 1

    def pause(self, seconds: float) -> None:
        self._line.pause(seconds)

    def shown_variable(self, variable: Variable) -> Variable:
        return shown_variable(variable, self._sensitive)

    def shown_connection(self, connection: Connection) -> Connection:
        return shown_connection(connection, self._sensitive)

    def asset_to_post(self, tx: Transaction, name_or_uri: str) -> StoredAsset:
        if self._caller.role is not Role.POSTER:
            return super().asset_to_post(tx, name_or_uri)
        return postable_asset(tx, self._caller, name_or_uri)

    def ask_file(self, database: Database, file: str, job: Job) -> JobReport:
        raise InvalidError(
            f"`headwater {self._call.command}` cannot work on a remote server for this DAG: its "
            f"timetable is code in {file}, which a server does not run. Run it on that machine."
        )


def prepare(call: CommandCall, caller: Caller, database: Database, settings: Settings) -> Work:
    permitted(caller, role_for(call.command))
    command, parent = _find(call.command)
    for name, value in call.arguments.items():
        _check_argument(call, command, name, value)

    def work(line: Line) -> None:
        served = _Served(call, caller, database, settings, line)
        # As defaults, the arguments pass through the same conversions as when they are typed.
        parse = functools.partial(command.make_context, obj=served, default_map=call.arguments)
        line.send(_outcome(lambda: parse(call.command.split()[-1], [], parent)))

    return work


def _find(words: str) -> tuple[click.Command, click.Context]:
    """The groups' own callbacks, which set up a terminal, are not run."""
    *groups, name = words.split()
    group: Any = main
    context = click.Context(main, info_name="headwater")
    for each in groups:
        group = group.commands[each]
        context = click.Context(group, context, each)
    return group.commands[name], context


def _check_argument(call: CommandCall, command: click.Command, name: str, value: Argument) -> None:
    parameter = next((each for each in command.params if each.name == name), None)
    if parameter is None or name in SHARED_PARAMETERS:
        raise InvalidError(f"This server's `{call.command}` has no parameter {name[:100]!r}.")
    is_many = parameter.multiple or parameter.nargs != 1
    kind = bool if getattr(parameter, "is_flag", False) else list if is_many else str
    if not isinstance(value, kind):
        raise InvalidError(f"The parameter {name} of `{call.command}` must be a {kind.__name__}.")


def _outcome(parse: Callable[[], click.Context]) -> Ended | commands.Question:
    try:
        with parse() as context:
            context.command.invoke(context)
    except _UnconfirmedError as question:
        return commands.Question(str(question))
    except click.ClickException as error:
        return Ended(error.exit_code, error.format_message())
    except UnavailableError:
        return Ended(1, "The server cannot reach its store at the moment. Try again.")
    except HeadwaterError as error:
        return Ended(1, str(error))
    except SystemExit as end:
        return Ended(int(end.code or 0))
    return Ended()
