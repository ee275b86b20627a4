"""`headwater why`."""

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.output import Output
from headwater.cli.wording import counted, moment
from headwater.model.explanations import Explanation, RunWait

_RUNS_SHOWN = 5
_TASKS_SHOWN = 10


@click.command()
@click.argument("dag_id")
@invoked
def why(call: Invocation, dag_id: str) -> None:
    """Say why a DAG is not running."""
    from headwater.operations.explain import explain_dag

    with call.store() as database:
        explanation = explain_dag(database, dag_id, call.now)
    call.out.result(explanation, f"{dag_id}: {explanation.reason}")
    _show_inputs(call.out, explanation)
    for run in explanation.runs[:_RUNS_SHOWN]:
        _show_run(call.out, run)
    if more := len(explanation.runs[_RUNS_SHOWN:]):
        call.out.say(f"  {counted(more, 'more run')}: see `headwater dags list-runs {dag_id}`.")
    for note in explanation.notes:
        call.out.say(f"  {note}")


def _show_inputs(out: Output, explanation: Explanation) -> None:
    if explanation.condition:
        out.say(f"  condition  {explanation.condition}")
    for each in explanation.pending:
        events = f"{counted(each.count, 'event')}, the newest at {moment(each.newest)}"
        out.say(f"  arrived    {each.uri} ({events})", "green")
    for uri in explanation.missing:
        out.say(f"  missing    {uri}", "yellow")
    if explanation.next_run_after:
        out.say(f"  next tick  {moment(explanation.next_run_after)}")


def _show_run(out: Output, run: RunWait) -> None:
    out.say(f"  {run.state:<9}  {run.run_id}: {run.reason}")
    for task in run.tasks[:_TASKS_SHOWN]:
        index = f"[{task.map_index}]" if task.map_index >= 0 else ""
        out.say(f"    {task.task_id}{index}: {task.reason}")
    if more := len(run.tasks[_TASKS_SHOWN:]):
        out.say(f"    and {counted(more, 'more task')}")
