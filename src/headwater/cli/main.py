"""The `headwater` command."""

import io
import sys
from typing import Any

import click

from headwater.cli.alerts import alerts
from headwater.cli.assets import assets
from headwater.cli.audit import audit
from headwater.cli.backfill import backfill
from headwater.cli.check import check
from headwater.cli.connections import connections
from headwater.cli.dags import dags
from headwater.cli.events import events
from headwater.cli.import_airflow import import_airflow
from headwater.cli.invocation import Commands
from headwater.cli.peers import peers
from headwater.cli.pools import pools
from headwater.cli.providers import doctor, providers
from headwater.cli.python import python
from headwater.cli.run import run
from headwater.cli.simulate import simulate
from headwater.cli.streams import occupy_closed_streams
from headwater.cli.tasks import tasks
from headwater.cli.tokens import tokens
from headwater.cli.trace import trace
from headwater.cli.up import up
from headwater.cli.users import users
from headwater.cli.variables import variables
from headwater.cli.why import why
from headwater.cli.wording import inert
from headwater.model.errors import HeadwaterError


class _Root(Commands):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HeadwaterError as error:
            raise click.ClickException(inert(str(error))) from None


@click.group(
    cls=_Root,
    commands=[
        up,
        run,
        check,
        why,
        trace,
        simulate,
        dags,
        tasks,
        backfill,
        assets,
        events,
        alerts,
        peers,
        variables,
        connections,
        pools,
        users,
        tokens,
        audit,
        import_airflow,
        providers,
        doctor,
        python,
    ],
    aliases={"datasets": "assets"},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="headwater", message="%(version)s")
def main() -> None:
    """A data-aware scheduler that runs Airflow DAG files unchanged."""
    occupy_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
