"""The DAGs that a file made with `with DAG(...)` or `@dag`, which need no global name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG

_registered: dict[int, "DAG"] = {}


def register(dag: "DAG") -> None:
    _registered[id(dag)] = dag


def take() -> list["DAG"]:
    """The DAGs registered since the last call, in order."""
    dags = list(_registered.values())
    _registered.clear()
    return dags
