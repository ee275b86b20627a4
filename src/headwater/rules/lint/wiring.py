"""Assets that nobody makes, that go round in a circle, or that are waited for by the clock."""

import graphlib
import itertools
import json
import re
from collections.abc import Iterator

from headwater.model.assets import AssetPointer, ByAlias, ByName, ByUri
from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding
from headwater.model.timetables import Once
from headwater.rules.lint.project import Project, line_of
from headwater.rules.lint.typos import likely_meant

_MOST_COMPARISONS = 1_000_000
_MOST_CYCLES = 20


def unproduced(project: Project) -> Iterator[Finding]:
    made = [pointer.value for pointer in project.producers if isinstance(pointer, ByUri)]
    made += project.followed
    names = [asset.name for dag in project.dags.values() for asset in dag.assets]
    aliasing = [
        project.sources.get(dag.file, "")
        for pointer, dags in project.producers.items()
        for dag in dags.values()
        if isinstance(pointer, ByAlias)
    ]
    budget = _MOST_COMPARISONS
    for dag in project.dags.values():
        inputs = project.inputs(dag)
        for pointer in inputs:
            if pointer in project.producers or pointer in project.from_outside:
                continue
            budget -= len(made)
            known = {ByUri: made, ByName: names}.get(type(pointer), []) if budget >= 0 else []
            meant = likely_meant(pointer.value, set(known) - _own(project, dag))
            if meant is not None:
                yield _near_miss(project, dag, pointer, meant)
            elif project.whole and not _may_come_by_alias(pointer, aliasing):
                yield _no_producer(dag, pointer)


def _own(project: Project, dag: DagDefinition) -> set[str]:
    """What a DAG itself makes or also waits for is not what it meant to write."""
    outlets = (project.resolve(outlet) for task in dag.tasks for outlet in task.outlets)
    return {pointer.value for pointer in (*project.inputs(dag), *outlets)}


def _may_come_by_alias(pointer: AssetPointer, sources: list[str]) -> bool:
    """A file with an alias among its outlets mentions the asset, perhaps in pieces."""
    ending = re.findall(r"[^/:]+", pointer.value)[-1:]
    return not isinstance(pointer, ByAlias) and any(w in text for w in ending for text in sources)


def _external_line(uri: str) -> str:
    return (
        f"`external = true` under [assets.{json.dumps(uri, ensure_ascii=False)}] in headwater.toml"
    )


def _near_miss(project: Project, dag: DagDefinition, pointer: AssetPointer, meant: str) -> Finding:
    makers = project.makers(type(pointer)(meant))
    where = f", which {makers[0].dag_id} makes (in {makers[0].file})" if makers else ""
    fix = f"Write {meant!r}."
    if isinstance(pointer, ByUri):
        fix += f" If it really is another asset, put {_external_line(pointer.value)}."
    return Finding(
        "near-miss-uri",
        f"DAG {dag.dag_id} waits for {pointer.value!r}, which no task makes. "
        f"It is nearly {meant!r}{where}.",
        fix,
        dag.file,
        line_of(dag, pointer),
        dag.dag_id,
    )


def _no_producer(dag: DagDefinition, pointer: AssetPointer) -> Finding:
    what = f"{'the alias ' if isinstance(pointer, ByAlias) else ''}{pointer.value!r}"
    fix = "Add it to a task's outlets."
    if isinstance(pointer, ByUri):
        fix += f" If it is posted from outside, put {_external_line(pointer.value)}."
    message = f"DAG {dag.dag_id} waits for {what}, which no task has as an outlet."
    return Finding("no-producer", message, fix, dag.file, line_of(dag, pointer), dag.dag_id)


def cycles(project: Project) -> Iterator[Finding]:
    """A DAG that also needs a tick of its clock cannot be driven round by events."""
    upstream = {
        dag.dag_id: {
            m.dag_id: pointer for pointer in project.inputs(dag) for m in project.makers(pointer)
        }
        for dag in project.dags.values()
        if not dag.schedule.gated
    }
    for _ in range(_MOST_CYCLES):
        try:
            graphlib.TopologicalSorter(upstream).prepare()
        except graphlib.CycleError as error:
            ring: list[str] = error.args[1]
        else:
            return
        steps = [f"{upstream[b][a].value} -> {b}" for a, b in itertools.pairwise(ring)]
        first = project.dags[ring[0]]
        yield Finding(
            "asset-cycle",
            f"Assets lead round in a circle: {' -> '.join([ring[0], *steps])}. "
            "Its DAGs either start each other without end, or wait for each other.",
            "Take one of the assets out of its schedule or its outlets.",
            first.file,
            first.line,
            first.dag_id,
        )
        del upstream[ring[1]][ring[0]]


def clock_coupled(project: Project) -> Iterator[Finding]:
    for dag in project.dags.values():
        if isinstance(dag.schedule.timetable, Once | None) or dag.schedule.condition is not None:
            continue
        in_step = {dag.dag_id, *(task.linked_dag_id for task in dag.tasks)}
        lines = {inlet: task.line for task in reversed(dag.tasks) for inlet in task.inlets}
        for inlet, line in lines.items():
            makers = [maker for maker in project.makers(inlet) if _recurs(project, maker)]
            if makers and not any(_keeps_step(maker, dag, in_step) for maker in makers):
                yield Finding(
                    "clock-coupled",
                    f"DAG {dag.dag_id} reads {inlet.value!r}, which {makers[0].dag_id} makes, but "
                    "runs by the clock. When that is late or fails, it runs on old data.",
                    "Schedule it on the asset, or with AssetAndTimeSchedule to keep its time too.",
                    dag.file,
                    line or dag.line,
                    dag.dag_id,
                )


def _recurs(project: Project, dag: DagDefinition) -> bool:
    """What is made once, or only by hand, is never late."""
    by_clock = not isinstance(dag.schedule.timetable, Once | None)
    return by_clock or dag.schedule.condition is not None or dag.dag_id in project.triggered


def _keeps_step(maker: DagDefinition, reader: DagDefinition, in_step: set[str | None]) -> bool:
    return maker.dag_id in in_step or any(t.linked_dag_id == reader.dag_id for t in maker.tasks)
