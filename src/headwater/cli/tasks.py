"""`headwater tasks`."""

import click

from headwater.cli import changes, trials
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.logs import logs
from headwater.cli.shapes import instance_row, task_rows
from headwater.rules.phrases import instance_name


@click.group(cls=Commands, aliases={"log": "logs"})
def tasks() -> None:
    """See tasks, their states and logs; clear and mark them."""


@tasks.command("list")
@click.argument("dag_id")
@invoked
def list_tasks(call: Invocation, dag_id: str) -> None:
    """List a DAG's tasks."""
    from headwater.operations.lookup import known_dag

    with call.reading() as tx:
        rows = task_rows(known_dag(tx, dag_id).definition)
    call.out.rows(rows, ("task_id", "operator", "downstream"), empty="It has no tasks.")


@tasks.command()
@click.argument("dag_id")
@click.argument("task_id")
@click.argument("run", required=False)
@click.option("--map-index", type=int, help="Which instance of a mapped task.")
@invoked
def state(
    call: Invocation, dag_id: str, task_id: str, run: str | None, map_index: int | None
) -> None:
    """Print a task's state.

    RUN is a run id or a logical date; by default, the latest run.
    """
    from headwater.operations.lookup import require_instance, require_run

    with call.reading() as tx:
        found = require_run(tx, dag_id, run, call.local_now)
        instance = require_instance(tx, found, task_id, map_index)
    call.out.result(instance_row(found, instance), instance.state)


@tasks.command("states-for-dag-run")
@click.argument("dag_id")
@click.argument("run", required=False)
@invoked
def states_for_dag_run(call: Invocation, dag_id: str, run: str | None) -> None:
    """List the task instances of a run.

    RUN is a run id or a logical date; by default, the latest run.
    """
    from headwater.operations.lookup import require_run
    from headwater.store.tasks import list_instances

    with call.reading() as tx:
        found = require_run(tx, dag_id, run, call.local_now)
        instances = list_instances(tx, found.id)
    rows = [instance_row(found, each) | {"task": instance_name(each)} for each in instances]
    call.out.say(f"Run {found.run_id} of {dag_id}: {found.state}")
    columns = ("task", "state", "try_number", "start_date", "took", "reason")
    call.out.rows(rows, columns, empty="It has no tasks.")


tasks.add_command(logs)
tasks.add_command(changes.clear)
tasks.add_command(changes.mark_tasks, "mark")
tasks.add_command(trials.try_task)
tasks.add_command(trials.render)
