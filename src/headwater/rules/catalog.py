"""What only shows when all the files of a project are seen together."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from headwater.model.assets import AssetDefinition
from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding, LoadError
from headwater.model.loading import FileLoad

_Declaration = tuple[DagDefinition, AssetDefinition]


def owner_of(claimants: Collection[str], incumbent: str | None) -> str | None:
    """Of the files that define one DAG id, the one that counts. A newcomer never displaces."""
    return incumbent if incumbent in claimants else min(claimants, default=None)


def without_imported(load: FileLoad, others: Mapping[str, FileLoad | None]) -> FileLoad:
    """A DAG file that imports another, say for its assets, does not define that one's DAGs.

    It does get those that the other does not show by itself. None is a file yet to load.
    """
    theirs = {
        dag_id
        for dag_id, file in load.imported.items()
        if file in others
        and ((other := others[file]) is None or any(d.dag_id == dag_id for d in other.dags))
    }
    if not theirs:
        return load
    return replace(
        load,
        dags=tuple(each for each in load.dags if each.dag_id not in theirs),
        findings=tuple(each for each in load.findings if each.dag_id not in theirs),
        options={dag_id: each for dag_id, each in load.options.items() if dag_id not in theirs},
    )


def with_moved_start(old: DagDefinition, new: DagDefinition) -> DagDefinition | None:
    """`old` with the new `start_date`, if no more has changed, as happens with `days_ago(2)`.

    Tasks whose dates moved along keep the earlier ones, so that no run of `old` loses a task.
    """
    start = new.schedule.start_date
    if start is None or old == new or len(old.tasks) != len(new.tasks):
        return None
    revised = replace(old, schedule=replace(old.schedule, start_date=start))
    tasks = tuple(
        replace(now, start_date=then.start_date)
        if then.start_date and now.start_date and then.start_date < now.start_date <= start
        else now
        for then, now in zip(old.tasks, new.tasks, strict=True)
    )
    return revised if replace(new, tasks=tasks) == revised else None


def duplicate_error(definition: DagDefinition, owner: str) -> LoadError:
    return LoadError(
        definition.file,
        f"Duplicate DAG id {definition.dag_id!r}: it is already defined in {owner}, so the one in "
        f"{definition.file} is left out. Rename one of them.",
        definition.line,
        dag_id=definition.dag_id,
    )


def asset_conflicts(definitions: Iterable[DagDefinition]) -> list[Finding]:
    """One URI under two names, and one name for two URIs."""
    names: dict[str, dict[str, _Declaration]] = defaultdict(dict)
    uris: dict[str, dict[str, _Declaration]] = defaultdict(dict)
    for definition in sorted(definitions, key=lambda d: (d.file, d.dag_id)):
        for asset in definition.assets:
            uris[asset.name].setdefault(asset.uri, (definition, asset))
            if asset.named:
                names[asset.uri].setdefault(asset.name, (definition, asset))
    same_uri = "They are one asset. Give it one name, or give each its own URI."
    same_name = "They are different assets. Write the same URI in both, or rename one."
    return [
        *(_conflict("URI", u, "names", s, same_uri) for u, s in names.items() if len(s) > 1),
        *(_conflict("name", n, "URIs", s, same_name) for n, s in uris.items() if len(s) > 1),
    ]


def _conflict(
    what: str, value: str, others: str, seen: dict[str, _Declaration], fix: str
) -> Finding:
    places = " and ".join(f"{other!r} (in {dag.file})" for other, (dag, _) in seen.items())
    dag, asset = list(seen.values())[-1]
    message = f"The asset {what} {value!r} is declared with the {others} {places}."
    return Finding("asset-conflict", message, fix, dag.file, asset.line or dag.line, dag.dag_id)
