"""What a file gets when it imports a name that Headwater does not have."""

from typing import Any

from headwater.compat import absent
from headwater.sdk.gaps import Gap, StandIn


def stand_in(name: str, gap: Gap, *, quietly: bool) -> object:
    if not quietly:
        gap.report(name)
    if name.endswith(".hookimpl"):
        return _unregistered
    if gap in (absent.SUBDAG, absent.HUMAN) and name.endswith("Operator"):
        return _failing_operator(name, gap)
    return StandIn.of(name, gap)


def _unregistered(function: object = None, **options: object) -> object:
    """`@hookimpl` runs at import, and a function that nothing calls does no harm."""
    return _unregistered if function is None else function


def _failing_operator(name: str, gap: Gap) -> type:
    """Keeps its place in the graph and fails when it runs, so that the file's other tasks load."""
    from headwater.sdk import registry
    from headwater.sdk.exceptions import AirflowFailException
    from headwater.sdk.operator import BaseOperator
    from headwater.sdk.operator_defaults import init_parameters

    class Failing(BaseOperator):
        def __init__(self, *, subdag: object = None, **kwargs: Any) -> None:
            common = init_parameters(BaseOperator).keys() - {"params"}
            super().__init__(**{key: kwargs[key] for key in kwargs.keys() & common})
            # A SubDAG must not be taken for a DAG of its own, and run on its own schedule.
            for dag in registry.take():
                if dag is not subdag:
                    registry.register(dag)

        def execute(self, context: Any) -> None:
            raise AirflowFailException(gap.refusal(name))

    Failing.__name__ = Failing.__qualname__ = name.rpartition(".")[2]
    return Failing
