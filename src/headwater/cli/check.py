"""`headwater check`."""

import json
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.output import Output, Row
from headwater.cli.shapes import schedule_text, task_rows
from headwater.cli.wording import one_line, place
from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding, LoadError
from headwater.rules.phrases import counted

_LONGEST_FINDING_CHARS = 1200


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4.")
@click.option("-v", "--verbose", is_flag=True, help="Also print tracebacks, and long notes whole.")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a finding, too.")
@invoked
def check(call: Invocation, path: Path, verbose: bool, strict: bool, **flags: object) -> None:
    """Load a folder or a file, and run nothing.

    Exits with 1 if anything fails to load.
    """
    from headwater.app.check import check as load
    from headwater.project.layout import only_file

    settings = call.settings_for(path, **flags)
    result = load(settings, only_file(path))
    findings = result.findings
    dags = [_dag_row(each) for each in result.dags]
    out = call.out
    out.document({"dags": dags, "errors": result.errors, "findings": findings})
    if dags:
        counts = [row | {"tasks": len(row["tasks"])} for row in dags]
        out.table(counts, ("dag_id", "file", "tasks", "schedule"))
        out.say()
        files = list({(row["file"], row["dialect"]): row for row in dags}.values())
        out.table(files, ("file", "dialect", "evidence", "pin"))
        if any(row["pin"] for row in files):
            out.say("To fix a guessed dialect, put its pin, or another version, in headwater.toml.")
        out.say()
    _show_findings(out, findings, verbose)
    show_errors(out, result.errors, verbose)
    totals = (len(dags), "DAG"), (len(result.errors), "error"), (len(findings), "note")
    failed = bool(result.errors or (strict and findings))
    out.say(", ".join(counted(*each) for each in totals) + ".", "red" if failed else "green")
    if failed:
        sys.exit(1)


def _dag_row(dag: DagDefinition) -> Row:
    pattern = json.dumps(re.sub(r"([*?\[])", r"[\1]", dag.file), ensure_ascii=False)
    return {
        "dag_id": dag.dag_id,
        "file": dag.file,
        "schedule": schedule_text(dag.schedule),
        "dialect": dag.dialect.dialect,
        "evidence": dag.dialect.evidence,
        "pinned": dag.dialect.pinned,
        "pin": None
        if dag.dialect.pinned
        else f'airflow_version.{pattern} = "{dag.dialect.dialect}"',
        "tasks": task_rows(dag),
    }


def _show_findings(out: Output, findings: Sequence[Finding], verbose: bool) -> None:
    for finding in findings:
        message = finding.message if verbose else one_line(finding.message, _LONGEST_FINDING_CHARS)
        out.say(f"{place(finding)}note: {message} [{finding.code}]", "yellow")
        if finding.fix:
            out.say(textwrap.indent(finding.fix, "    "))


def show_errors(out: Output, errors: Sequence[LoadError], verbose: bool) -> None:
    for error in errors:
        out.say(f"{place(error)}error: {error.message}", "red")
        if verbose and error.traceback:
            out.say(textwrap.indent(error.traceback, "    "))
