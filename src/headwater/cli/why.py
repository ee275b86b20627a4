"""`headwater why`."""

import click

from headwater.cli.invocation import Invocation, invoked


@click.command()
@click.argument("dag_id")
@invoked
def why(call: Invocation, dag_id: str) -> None:
    """Say why a DAG is not running."""
    from headwater.operations.explain import explain_dag

    with call.store() as database:
        explanation = explain_dag(database, dag_id, call.now)
    call.out.result(explanation, f"{dag_id}: {explanation.reason}")
