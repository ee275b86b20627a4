"""`headwater trace`."""

from collections.abc import Sequence

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.output import Output
from headwater.cli.values import COUNT
from headwater.cli.wording import STATE_COLOURS, cell, elapsed, indent, moment, one_line
from headwater.model.traces import TraceStep

_LINKS_UP = {"emitted": "sent by", "consumed": "took", "triggered": "triggered by"}
_LINKS_DOWN = {"emitted": "sent", "consumed": "consumed by", "triggered": "triggered"}


@click.command()
@click.argument("dag_id", required=False)
@click.argument("run", required=False)
@click.option("--event", "event_id", type=int, help="An event's id, in place of a run.")
@click.option("--limit", type=COUNT, default=5000, help="Steps each way. [default: 5000]")
@invoked
def trace(
    call: Invocation, dag_id: str | None, run: str | None, event_id: int | None, limit: int
) -> None:
    """Follow one run or event up and down through every DAG.

    RUN is a run id or a logical date; by default, the latest run.
    """
    from headwater.operations.lookup import require_run
    from headwater.operations.trace import trace_event, trace_run

    with call.reading() as tx:
        if dag_id is not None and event_id is None:
            found = trace_run(tx, require_run(tx, dag_id, run, call.local_now), limit)
        elif dag_id is None and event_id is not None:
            found = trace_event(tx, event_id, limit)
        else:
            raise click.UsageError("Give either a DAG_ID, or --event.")
    call.out.document(found)
    _show(call.out, "What led to it", found.upstream, _LINKS_UP)
    call.out.say()
    _show(call.out, "What followed", found.downstream, _LINKS_DOWN)
    if found.truncated:
        call.out.warn(f"These are the first {limit:,} steps each way; --limit shows more.")


def _show(out: Output, title: str, steps: Sequence[TraceStep], links: dict[str, str]) -> None:
    out.say(title)
    for step in steps:
        link = f"{links[step.link]} " if step.link in links else ""
        again = " (shown above)" if step.repeated else ""
        line = f"  {moment(step.at)}  {indent(step.depth)}{link}{_words(step)}{again}"
        out.say(line, STATE_COLOURS.get(step.state or ""))


def _words(step: TraceStep) -> str:
    because = f", as {one_line(step.reason).rstrip('.')}" if step.reason else ""
    if step.kind == "delivery":
        return f"{step.state} for {step.dag_id}{because}"
    of = cell(step.data_dates) if step.partition_key is None else step.partition_key
    of = of and f" for {of}"
    if step.kind == "event":
        source = f"{step.dag_id}.{step.task_id}" if step.dag_id else "outside"
        return f"event {step.event_id} on {step.uri}{of}, from {source}"
    took = elapsed(step.start_date, step.end_date)
    by = f" (task {step.task_id})" if step.task_id else ""
    return f"{step.dag_id} {step.run_id}{by}{of}: {step.state}{took and f' in {took}'}{because}"
