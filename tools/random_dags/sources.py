"""A plan, written out as an ordinary DAG file."""

import itertools
from collections.abc import Iterator

from tools.random_dags.plans import Group, Planner, Step

_IMPORTS = {
    2: (
        "from airflow import DAG\n"
        "from airflow.decorators import task, task_group\n"
        "from airflow.exceptions import AirflowSkipException"
    ),
    3: (
        "from airflow.sdk import DAG, task, task_group\n"
        "from airflow.sdk.exceptions import AirflowSkipException"
    ),
}

_HEAD = """\
{imports}


def act(outcomes, values, x=None, y=None, **context):
    turn = max(context["ti"].map_index, 0)
    if context.get("loop") is not None:
        turn += context["loop"].index - 1
    outcome = outcomes[turn % len(outcomes)]
    if outcome == "fail":
        raise RuntimeError("planned failure")
    if outcome == "skip":
        raise AirflowSkipException("planned skip")
    return values[turn % len(values)]


with DAG(
    {dag_id!r}, schedule=None, max_active_tasks=1, default_args={{"weight_rule": "absolute"}}
) as dag:
    t = {{}}
"""


def dag_source(dag_id: str, major: int) -> str:
    """The same id and major version of Airflow always give the same file."""
    steps = Planner(dag_id, major).plan()
    lines: list[str] = []
    for group, members in itertools.groupby(steps, key=lambda step: step.group):
        tasks = [line for step in members for line in _task_lines(step)]
        lines += tasks if group is None else _group_lines(group, tasks)
    for step in steps:
        lines += (_edge(parent, step) for parent in step.upstream if not _within(parent, step))
    body = "".join(f"    {line}\n" for line in lines)
    return _HEAD.format(imports=_IMPORTS[major], dag_id=dag_id) + body


def _within(parent: Step, child: Step) -> bool:
    return child.group is not None and parent.group is child.group


def _edge(parent: Step, child: Step) -> str:
    return f"t[{parent.name!r}] >> t[{child.name!r}]"


def _task_lines(step: Step) -> Iterator[str]:
    options: dict[str, object] = {"task_id": step.name, "priority_weight": step.priority}
    if step.rule not in (None, "all_success"):
        options["trigger_rule"] = step.rule
    if step.kind == "short_circuit":
        options |= step.options
    decorator = f"task.{step.kind}" if step.kind in ("branch", "short_circuit") else "task"
    call = f"{decorator}({_arguments(options)})(act)"
    plan = _arguments({"outcomes": step.outcomes, "values": step.values})
    call += f".partial({plan}).expand({step.expand})" if step.expand else f"({plan})"
    if step.kind in ("setup", "teardown"):
        call += f".as_{step.kind}({_arguments(step.options)})"
    yield f"t[{step.name!r}] = {step.name} = {call}"
    yield from (_edge(parent, step) for parent in step.upstream if _within(parent, step))


def _group_lines(group: Group, tasks: list[str]) -> list[str]:
    parameters = "x" if group.expand else ""
    use = f"expand({group.expand})" if group.expand else f"loop(max_iterations={group.iterations})"
    body = [f"    {line}" for line in tasks]
    return ["@task_group", f"def {group.name}({parameters}):", *body, f"{group.name}.{use}"]


def _arguments(values: dict[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
