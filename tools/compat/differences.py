"""Says how two sides differ on one DAG. Empty text means that they agree."""

from collections.abc import Mapping

from tools.compat.sides import Loaded, States


def in_structure(real: Loaded, ours: Loaded | None, errors: Mapping[str, str]) -> str:
    if ours is None:
        return f"not loaded: {errors.get(real.file, f'{real.file} gave no error')}"
    return "; ".join(
        f"{task}: {_edges(real, task)} on Airflow, {_edges(ours, task)} here"
        for task in sorted(real.edges.keys() | ours.edges.keys())
        if real.edges.get(task) != ours.edges.get(task)
    )


def _edges(dag: Loaded, task: str) -> str:
    return f"before {dag.edges[task]}" if task in dag.edges else "absent"


def in_states(real: States | None, ours: States | None) -> str:
    if real is None:
        return "dag.test() did not finish on Airflow"
    if ours is None:
        return "the run did not finish here"
    if real == ours:
        return ""
    return f"Airflow has {_listed(real - ours)}; Headwater has {_listed(ours - real)}"


def _listed(states: States) -> str:
    words = [
        f"{task}{f'[{index}]' if index >= 0 else ''}={state}"
        for task, index, state in states.elements()
    ]
    return ", ".join(sorted(words)) or "nothing else"
