"""`headwater import-airflow`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, dry_run_option, invoked
from headwater.cli.output import Output, plain
from headwater.cli.wording import some_of
from headwater.model.errors import InvalidError
from headwater.model.imports import Handover, ImportReport
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.peers.wire import Login

_COLUMNS = ("dag_id", "paused", "runs", "task_instances", "queued_events", "resumes_after")


@click.command("import-airflow")
@click.argument("url")
@click.argument("path", metavar="[DAGS]", required=False, type=click.Path(path_type=Path))
@click.option("-u", "--username", metavar="NAME", help="Or AIRFLOW_USERNAME.")
@click.option("-p", "--password", metavar="TEXT", help="Or AIRFLOW_PASSWORD, or a prompt.")
@click.option("--airflow-token", metavar="TOKEN", help="Instead of both. Or AIRFLOW_TOKEN.")
@click.option("-d", "--dag-id", "names", metavar="DAG_ID", multiple=True, help="Only this DAG.")
@click.option("--runs", type=click.IntRange(1), default=10, help="Of each DAG. [default: 10]")
@dry_run_option
@invoked
def import_airflow(
    call: Invocation,
    url: str,
    path: Path | None,
    names: tuple[str, ...],
    runs: int,
    dry_run: bool,
    **credentials: str | None,
) -> None:
    """Copy an Airflow's recent runs, pauses, pools and queued events, to resume after it.

    It only reads from Airflow, and is safe to repeat. Before the first `up`, give the DAGs folder.
    """
    from headwater.app import importing
    from headwater.rules.peer_options import read_server_url

    try:
        url = read_server_url(url)
    except InvalidError as error:
        raise InvalidError(f"Airflow's URL cannot be used: {error}") from None
    order = importing.Order(url, _login(**credentials), path is not None, names, runs, dry_run)
    report = importing.import_airflow(call.settings, order, call.audit)
    call.out.document(plain(report) | {"dry_run": dry_run})
    _show(call.out, report, dry_run)
    _caution(call.out, report)


def _login(username: str | None, password: str | None, airflow_token: str | None) -> Login:
    from headwater.peers.wire import Login

    if airflow_token and (username or password):
        raise click.UsageError("Give --airflow-token, or --username and --password, but not both.")
    if not (username or password) and (token := airflow_token or os.environ.get("AIRFLOW_TOKEN")):
        return Login(token.strip())
    username = username or os.environ.get("AIRFLOW_USERNAME")
    password = password or os.environ.get("AIRFLOW_PASSWORD")
    if not (username and password) and not sys.stdin.isatty():
        raise click.UsageError(
            "Airflow needs a login. Set AIRFLOW_USERNAME and AIRFLOW_PASSWORD, or AIRFLOW_TOKEN."
        )
    username = username or click.prompt("Airflow username", err=True)
    return Login(password or click.prompt("Airflow password", hide_input=True, err=True), username)


def _show(out: Output, report: ImportReport, dry_run: bool) -> None:
    out.table([{name: getattr(dag, name) for name in _COLUMNS} for dag in report.dags], _COLUMNS)
    counts = (
        counted(sum(dag.runs for dag in report.dags), "run"),
        counted(sum(dag.task_instances for dag in report.dags), "task state"),
        counted(sum(dag.queued_events for dag in report.dags), "queued event"),
    )
    out.say(
        f"{'Would copy' if dry_run else 'Copied'} {', '.join(counts)} and "
        f"{counted(len(report.pools), 'pool')} from Airflow {report.airflow_version}, "
        f"for {counted(len(report.dags), 'DAG')}."
    )
    if started := sum(dag.handover is Handover.UNPAUSED for dag in report.dags):
        out.say(f"{'Would unpause' if dry_run else 'Unpaused'} {counted(started, 'DAG')}.")


def _caution(out: Output, report: ImportReport) -> None:
    if held := [dag.dag_id for dag in report.dags if dag.handover is Handover.HELD]:
        out.warn(
            f"Paused here, as Airflow's scheduler is still running them: {some_of(held)}. "
            "Stop that scheduler, leave its API up, and import again."
        )
    if going := [f"{dag.dag_id} {run_id}" for dag in report.dags for run_id in dag.unfinished]:
        out.warn(
            f"Not finished on Airflow, and failed here so as not to run twice: {some_of(going)}. "
            "Import again when they have ended there, or finish one here with "
            "`headwater tasks clear DAG_ID --run-id RUN --only-failed`."
        )
    if report.unknown_dags:
        out.warn(
            f"Not copied, as they are not known here: {some_of(report.unknown_dags, 20)}. "
            "Add their files and import again, before you unpause them."
        )
    for note in (*report.notes, *(f"{d.dag_id}: {n}" for d in report.dags for n in d.notes)):
        out.warn(note)
