"""`headwater providers` and `headwater doctor`."""

import sys
from pathlib import Path

import click

from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import plain
from headwater.rules.provider_names import requirement_of


@click.group(cls=Commands)
def providers() -> None:
    """Install and list Airflow's provider packages."""


@providers.command()
@click.argument("names", nargs=-1)
@click.option(
    "-r",
    "--requirement",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A requirements file. Its lines for Airflow itself are left out.",
)
@click.option("--installer", type=click.Choice(["uv", "pip"]), help="[default: uv if on PATH]")
@invoked
def install(
    call: Invocation, names: tuple[str, ...], files: tuple[Path, ...], installer: str | None
) -> None:
    """Install providers and their libraries, without Airflow.

    For example `headwater providers install postgres 'amazon[s3fs]' 'http>=6'`.
    """
    from headwater.app import provider_installs

    if not names and not files:
        raise click.UsageError("Name a provider, such as postgres, or give -r requirements.txt.")
    try:
        requirements = [requirement_of(name) for name in names]
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    request = provider_installs.request_of(requirements, files)
    for line in request.left_out:
        extras = " Name the providers among its extras yourself." if "[" in line else ""
        call.out.warn(f"Left out {line.strip()}: Headwater stands in for it.{extras}")
    provider_installs.install(request, installer)
    _show_installed(call)
    call.out.say("If `headwater up` is running, restart it.")


def _show_installed(call: Invocation) -> None:
    from headwater.app.provider_health import installed_providers

    rows = plain(installed_providers())
    call.out.document(rows)
    call.out.table(rows, ("provider", "version", "package"))


@providers.command("list")
@invoked
def list_providers(call: Invocation) -> None:
    """List the installed providers."""
    _show_installed(call)


@click.command()
@invoked
def doctor(call: Invocation) -> None:
    """Check that the installed providers can work. Exits with 1 if one cannot."""
    from headwater.app.provider_health import diagnose

    found = diagnose(call.settings)
    call.out.document(found)
    rows = [plain(each) | {"state": "ok" if each.ok else "failed"} for each in found]
    call.out.table(rows, ("subject", "state", "detail"))
    if not all(each.ok for each in found):
        sys.exit(1)
