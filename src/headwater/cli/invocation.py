"""What every command shares: where the store is, and how to print.

Commands import the layers below inside their bodies, so that `--help` loads none of them.
"""

from __future__ import annotations

import functools
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.files import Files
from headwater.cli.output import Output
from headwater.cli.values import WrittenDate, WrittenDay
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.settings import Settings
from headwater.rules.payloads import check_text
from headwater.rules.suggestions import did_you_mean

if TYPE_CHECKING:
    from headwater.model.access import Caller
    from headwater.model.events import StoredAsset
    from headwater.model.jobs import Job, JobReport
    from headwater.model.secrets import Connection, Variable
    from headwater.store.database import Database, Transaction

Handler = Callable[..., Any]

SHARED_PARAMETERS = ("as_json", "output", "home", "db", "remote_url", "remote_token")


class Commands(click.Group):
    """A group that knows other names for its commands, and suggests the nearest."""

    def __init__(self, *args: Any, aliases: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._aliases = aliases or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = self.commands.get(self._aliases.get(cmd_name, cmd_name))
        if command is None and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, self.commands)}")
        return command


class Invocation:
    """A command's only way to the store, to files and to its user.

    A server gives the same commands another one, in `served.py`, when it runs them for `--url`.
    """

    def __init__(self, out: Output, home: str | None, db: str | None, path: Path | None) -> None:
        self.out = out
        self.files = Files()
        self._path = path
        self._flags = {"home": home, "db": db}

    @property
    def now(self) -> datetime:
        return datetime.now(UTC)

    @property
    def local_now(self) -> datetime:
        """In the project's time zone, which is the one that dates are typed in."""
        from dateutil import tz

        from headwater.rules.dialects import default_timezone

        name = default_timezone(self.settings.runner.airflow_config)
        zone = tz.tzlocal() if name == "system" else tz.gettz(name)
        if zone is None:
            raise InvalidError(
                f"Airflow's option [core] default_timezone is {name!r}, which is no time zone. "
                "Give a name such as Europe/Paris."
            )
        return datetime.now(zone)

    def moment(self, text: str) -> datetime:
        from headwater.rules.dates import read_moment

        return read_moment(str(text), self.local_now)

    def day(self, text: str) -> date:
        from headwater.rules.dates import read_day

        return read_day(str(text), self.local_now.date())

    def on_this_store(self, command: str) -> str:
        """A command to suggest, with the flags that chose the store. No password is shown."""
        home, db = self._flags["home"], self._flags["db"]
        flags = ["--home", home] if home else []
        flags += ["--db", _without_password(db)] if db else []
        return " ".join([command, *map(shlex.quote, flags)])

    def settings_for(self, path: Path | None, **flags: object) -> Settings:
        from headwater.project.settings import load_settings

        return load_settings(path, **self._flags, **flags)

    @functools.cached_property
    def settings(self) -> Settings:
        return self.settings_for(self._path)

    @contextmanager
    def store(self, *, create: bool = False) -> Iterator[Database]:
        from headwater.app.stores import open_store

        try:
            database = open_store(self.settings)
        except NotFoundError:
            if not create:
                raise
            database = open_store(self.settings, create=True)
            self.out.warn(f"Made a new store at {database.label}.")
        try:
            yield database
        finally:
            database.close()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self.store() as database, database.read() as tx:
            yield tx

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[Transaction]:
        """Say what was done only after this block, when it is committed."""
        with self.store(create=create) as database, database.write() as tx:
            yield tx
            self.audit(tx)

    @property
    def caller(self) -> Caller:
        from headwater.cli.auditing import local_caller

        return local_caller()

    def audit(self, tx: Transaction) -> None:
        """Note this command in the audit log. `writing` does so by itself."""
        from headwater.cli.auditing import action_of, subject_of
        from headwater.operations.audit import audit

        context = click.get_current_context()
        audit(tx, self.caller, action_of(context), subject_of(context))

    def warn_if_idle(self, tx: Transaction, dag_id: str) -> bool:
        """Says so, and gives True, if the DAG's queued runs cannot start at the moment."""
        from headwater.operations.health import obstacle

        if text := obstacle(tx, dag_id, self.now):
            self.out.warn(text)
        return text is not None

    def warn_if_any_idle(self, tx: Transaction, dag_ids: Iterable[str]) -> None:
        """What holds several of them is said once."""
        from headwater.operations.health import obstacle

        for text in dict.fromkeys(obstacle(tx, dag_id, self.now) for dag_id in dag_ids):
            if text:
                self.out.warn(text)

    def will_ask(self, yes: bool) -> bool:
        """Only a person at a terminal is asked to confirm."""
        return not yes and not self.out.for_programs and sys.stdin.isatty()

    def confirm(self, question: str) -> None:
        """Ask before any change: for a remote caller, the command starts again with the answer."""
        click.confirm(question, abort=True)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def shown_variable(self, variable: Variable) -> Variable:
        """Whoever can open the store may see its secrets."""
        return variable

    def shown_connection(self, connection: Connection) -> Connection:
        return connection

    def asset_to_post(self, tx: Transaction, name_or_uri: str) -> StoredAsset:
        from headwater.operations.lookup import require_asset

        return require_asset(tx, name_or_uri)

    def ask_file(self, database: Database, file: str, job: Job) -> JobReport:
        from headwater.operations.questions import ask

        return ask(self.settings, database, file, job)


def _without_password(url: str) -> str:
    return re.sub(r"(://[^/:@]*:).+(?=@)|([?&]\w*password=)[^&]*", r"\1\2***", url)


def option_group(*options: Callable[[Handler], Handler]) -> Callable[[Handler], Handler]:
    """One decorator that gives a command all of them, in this order."""

    def add(handler: Handler) -> Handler:
        for option in reversed(options):
            handler = option(handler)
        return handler

    return add


def invoked(handler: Handler) -> Handler:
    """Gives a command the shared options, and an `Invocation` as its first argument."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
    @click.option("-o", "--output", type=click.Choice(["table", "plain", "json", "yaml"]))
    @click.option("--home", metavar="FOLDER", help="State and logs. [default: .headwater]")
    @click.option("--db", metavar="URL", help="A database instead of the home's SQLite file.")
    @click.option("--url", "remote_url", metavar="URL", help="A server to run this on instead.")
    @click.option("--token", "remote_token", metavar="TOKEN", help="The login for --url.")
    @functools.wraps(handler)
    def command(**arguments: Any) -> None:
        as_json, output, home, db, url, token = map(arguments.pop, SHARED_PARAMETERS)
        if as_json and output not in (None, "json"):
            raise click.UsageError(f"Give --json or --output {output}, not both.")
        out = Output("json" if as_json else output or "table")
        for name, value in arguments.items():
            for each in value if isinstance(value, tuple) else [value]:
                if isinstance(each, str) and name != "file":
                    check_text(each, f"The {name.replace('_', ' ')}")
        served = click.get_current_context().find_object(Invocation)
        if not served and (url := _server_url(url, token, bool(home or db))) is not None:
            from headwater.cli.remote import run_remotely

            run_remotely(url, token or os.environ.get("HEADWATER_TOKEN"), out, arguments)
            return
        call = served or Invocation(out, home, db, arguments.get("path"))
        dates = {k: call.moment(v) for k, v in arguments.items() if isinstance(v, WrittenDate)}
        days = {k: call.day(v) for k, v in arguments.items() if isinstance(v, WrittenDay)}
        handler(call, **arguments | dates | days)

    return command


def _server_url(url: str | None, token: str | None, names_a_store: bool) -> str | None:
    """The environment's gives way to a flag, and is not about commands that work on DAG files."""
    if url is not None and names_a_store:
        raise click.UsageError("Give --url, or --home or --db, but not both.")
    parameters = click.get_current_context().command.params
    is_on_files = any(isinstance(each.type, click.Path) for each in parameters)
    if url is None and not (names_a_store or is_on_files):
        url = os.environ.get("HEADWATER_URL") or None
    if url is None and token is not None:
        raise click.UsageError("--token needs --url or HEADWATER_URL.")
    return url


dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
