"""`headwater up`, and its two parts: `headwater scheduler` and `headwater server`."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, invoked, option_group
from headwater.cli.voices import exposure, voice
from headwater.model.happenings import FileChanged
from headwater.model.settings import Settings

if TYPE_CHECKING:
    from headwater.app.server.welcome import Ready


_serving = option_group(
    click.option("--port", metavar="N", help="[default: 8080]"),
    click.option(
        "--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in. [default: loopback]"
    ),
    click.option("--base-url", metavar="URL", help="The address that people and programs use."),
    click.option("--tls-certificate", metavar="FILE", help="Serve HTTPS with this PEM chain."),
    click.option("--tls-key", metavar="FILE", help="The certificate's key."),
)
_logging = click.option("--log-format", metavar="FORMAT", help="text or json. [default: text]")
_scheduling = option_group(
    click.option("--unpause", is_flag=True, default=None, help="Start new DAGs unpaused."),
    click.option("--parallelism", metavar="N", help="Tasks that run at once. [default: 32]"),
    click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4."),
    click.option(
        "-v", "--verbose", is_flag=True, help="Also print every task, and failures' logs."
    ),
)


@click.command()
@click.argument("dags", type=click.Path(path_type=Path))
@_serving
@_logging
@_scheduling
@invoked
def up(call: Invocation, dags: Path, verbose: bool, **flags: object) -> None:
    """Run a folder of DAGs: scheduler, tasks and API.

    Ctrl-C lets running tasks finish; a second one stops at once. With --json, each line is a JSON
    object.
    """
    from headwater.app.server.fork import server_fork
    from headwater.app.up import up as run_everything
    from headwater.project.airflow_config import ignored_findings
    from headwater.project.settings import remember_dags_folder

    settings = _settings_of_folder(call, "up", dags, flags)
    with (
        server_fork(settings) as fork,
        voice(call, settings, verbose=verbose) as (listener, announce),
    ):

        def on_ready(ready: Ready) -> None:
            remember_dags_folder(settings, replace=True)
            announce(ready, [*ignored_findings(settings), *exposure(settings)])

        run_everything(settings, fork, listener=listener, on_ready=on_ready)


@click.command()
@click.argument("dags", type=click.Path(path_type=Path))
@click.option("--base-url", metavar="URL", help="The servers' address, for links in mail.")
@_logging
@_scheduling
@invoked
def scheduler(call: Invocation, dags: Path, verbose: bool, **flags: object) -> None:
    """Run the scheduler alone, or stand by if another leads.

    Ctrl-C lets the tasks on this machine finish; a second one stops at once.
    """
    from headwater.app.scheduler import schedule
    from headwater.project.airflow_config import ignored_findings
    from headwater.project.settings import remember_dags_folder

    settings = _settings_of_folder(call, "scheduler", dags, flags)
    remember_dags_folder(settings, replace=True)
    with voice(call, settings, verbose=verbose, part="scheduler") as (listener, _):
        if findings := tuple(ignored_findings(settings)):
            listener(FileChanged(datetime.now(UTC), "", findings=findings))
        schedule(settings, listener)


@click.command()
@click.argument("dags", type=click.Path(path_type=Path), required=False)
@_serving
@_logging
@invoked
def server(call: Invocation, dags: Path | None, **flags: object) -> None:
    """Serve the pages and the API alone.

    It needs only the store. Give DAGS to read that project's headwater.toml, and to backfill DAGs
    with custom timetables.
    """
    from headwater.app.server.alone import serve_alone
    from headwater.cli.up_server import prepare_command

    settings = call.settings_for(dags, **flags)
    with voice(call, settings, part="server") as (listener, announce):
        serve_alone(
            settings,
            prepare_command,
            has_project=dags is not None,
            listener=listener,
            on_ready=lambda ready: announce(ready, exposure(settings)),
        )


def _settings_of_folder(
    call: Invocation, command: str, dags: Path, flags: dict[str, object]
) -> Settings:
    from headwater.project.settings import remember_dags_folder

    settings = call.settings_for(dags, **flags)
    if not dags.is_dir():
        call.out.warn(f"{dags} is one file; `{command}` runs all of {settings.runner.dags_folder}.")
    remember_dags_folder(settings, replace=False)
    return settings
