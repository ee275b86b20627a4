"""`headwater up`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.live import Narrator
from headwater.cli.output import plain
from headwater.cli.streams import BackgroundWriter, wants_colour
from headwater.cli.wording import counted, inert
from headwater.model.settings import Settings

if TYPE_CHECKING:
    from headwater.app.up import Ready

_STDOUT = 1


@click.command()
@click.argument("dags", type=click.Path(path_type=Path))
@click.option("--port", metavar="N", help="The port on 127.0.0.1. [default: 8080]")
@click.option("--unpause", is_flag=True, default=None, help="Start new DAGs unpaused.")
@click.option("--parallelism", metavar="N", help="Tasks that run at once. [default: 32]")
@click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4.")
@click.option("-v", "--verbose", is_flag=True, help="Also print every task, and failures' logs.")
@invoked
def up(call: Invocation, dags: Path, verbose: bool, **flags: object) -> None:
    """Run a folder of DAGs: scheduler, tasks and API.

    Ctrl-C lets running tasks finish; a second one stops at once. With --json, each line is a JSON
    object.
    """
    from headwater.app.up import up as run_everything
    from headwater.project.airflow_config import ignored_findings
    from headwater.project.settings import remember_dags_folder

    settings = call.settings_for(dags, **flags)
    if not dags.is_dir():
        call.out.warn(f"{dags} is one file; `up` runs all of {settings.runner.dags_folder}.")
    remember_dags_folder(settings, replace=False)
    with closing(BackgroundWriter(_STDOUT)) as writer:
        narrator = Narrator(writer.write, every_task=verbose, colour=wants_colour(_STDOUT))
        as_json = _json_lines(writer.write) if call.out.for_programs else None

        def on_ready(ready: Ready) -> None:
            remember_dags_folder(settings, replace=True)
            findings = ignored_findings(settings)
            if as_json:
                for each in (*findings, ready):
                    as_json(each)
                return
            narrator.findings(call.now, findings)
            narrator.announce_loads = True
            writer.write(inert(_welcome(ready, settings)))

        run_everything(settings, listener=as_json or narrator, on_ready=on_ready)


def _json_lines(write: Callable[[str], None]) -> Callable[[object], None]:
    return lambda record: write(json.dumps({"type": type(record).__name__, **plain(record)}) + "\n")


def _welcome(ready: Ready, settings: Settings) -> str:
    loaded = f"{counted(len(ready.dags), 'DAG')} from {settings.runner.dags_folder}"
    lines = [f"Headwater is up at {ready.url} with {loaded}. Ctrl-C stops it."]
    if ready.generated_password:
        lines.append(f"User admin, password {ready.generated_password} (shown only this once)")
    if ready.paused:
        is_usual = Path(settings.home) == Path(".headwater").resolve()
        home = "" if is_usual else f" --home {shlex.quote(settings.home)}"
        verb = "is" if len(ready.paused) == 1 else "are"
        lines.append(
            f"{counted(len(ready.paused), 'DAG')} {verb} paused. Start one with "
            f"`headwater dags unpause {ready.paused[0]}{home}`, "
            "or all with --all in place of the name."
        )
    return "\n".join(lines) + "\n"
