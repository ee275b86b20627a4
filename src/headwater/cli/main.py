"""The `headwater` command. A command's module is imported only when that command is asked for."""

import importlib
import io
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import click

from headwater.model.errors import HeadwaterError

# Each command's "module:name" in this package, and its line in `--help`, in the order shown.
COMMANDS = {
    "up": ("up:up", "Run a folder of DAGs: scheduler, tasks and API."),
    "worker": ("worker:worker", "Run the tasks that a scheduler sends through Celery."),
    "run": ("run:run", "Run one DAG once, and all that it sets off."),
    "check": ("check:check", "Load a folder or a file, and run nothing."),
    "why": ("why:why", "Say what a DAG, run, task or asset waits for."),
    "trace": ("trace:trace", "Follow one run or event up and down through every DAG."),
    "simulate": ("simulate:simulate", "Play days or months on a virtual clock."),
    "scheduler": ("up:scheduler", "Run the scheduler alone, or stand by if another leads."),
    "server": ("up:server", "Serve the pages and the API alone."),
    "dags": ("dags:dags", "List, trigger, pause and backfill DAGs; see their runs."),
    "tasks": ("tasks:tasks", "See tasks, their states and logs; clear and mark them."),
    "backfill": ("backfill:backfill", "Run a DAG for a range of past dates."),
    "assets": ("assets:assets", "See assets, with the DAGs that make and await them."),
    "events": ("events:events", "See what became of asset events; post or replay them."),
    "alerts": ("alerts:alerts", "See the alerts on assets that were late or recovered."),
    "peers": ("peers:peers", "See how events cross to and from other installations."),
    "variables": ("variables:variables", "Keep Variables, encrypted, for DAGs to read."),
    "connections": ("connections:connections", "Keep Connections, encrypted, for DAGs to read."),
    "pools": ("pools:pools", "Limit how many tasks use one resource at once."),
    "workers": ("worker:workers", "See the workers, their queues and their load."),
    "users": ("users:users", "Manage who may log in."),
    "tokens": ("tokens:tokens", "Manage revocable logins for programs."),
    "audit": ("audit:audit", "Show who changed what, newest first."),
    "db": ("db:db", "Audit, back up, move and clean the store."),
    "import-airflow": ("import_airflow:import_airflow", "Resume where an Airflow left off."),
    "providers": ("providers:providers", "Install and list Airflow's provider packages."),
    "doctor": ("providers:doctor", "Check that the installed providers can work."),
    "python": ("python:python", "Run Python with the airflow names importable."),
}
_ALIASES = {"datasets": "assets"}


class _OnDemand(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        module, attribute = COMMANDS[name][0].split(":")
        command: click.Command = getattr(
            importlib.import_module(f"headwater.cli.{module}"), attribute
        )
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Root(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name not in COMMANDS and not ctx.resilient_parsing and not name.startswith("-"):
            from headwater.rules.suggestions import did_you_mean

            ctx.fail(f"No such command {name!r}.{did_you_mean(name, COMMANDS)}")
        return self.commands.get(name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HeadwaterError as error:
            from headwater.cli.wording import inert

            raise click.ClickException(inert(str(error))) from None


@click.group(
    cls=_Root,
    commands=_OnDemand(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="headwater", message="%(version)s")
def main() -> None:
    """A data-aware scheduler that runs Airflow DAG files unchanged."""
    from headwater.cli.streams import occupy_closed_streams

    occupy_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
