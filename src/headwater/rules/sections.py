"""The `[dags]` and `[assets]` sections of `headwater.toml`, laid over what DAG files say."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from headwater.model.assets import AssetDefinition, ByAlias
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition
from headwater.model.errors import InvalidError
from headwater.model.findings import Finding, LoadError
from headwater.model.loading import FileLoad
from headwater.model.options import AssetPolicy, DagOptions
from headwater.rules import asset_options, dag_options
from headwater.rules.option_values import naming
from headwater.rules.suggestions import nearest
from headwater.rules.uris import normalise_uri

_NONE = DagOptions()


class Sections(Record, frozen=True):
    dags: Mapping[str, DagOptions] = {}
    assets: Mapping[str, Mapping[str, object]] = {}
    """By normalised URI. They have been checked, and are read again over each asset's own."""


def sections_of(table: Mapping[str, Any]) -> Sections:
    dags: dict[str, DagOptions] = {}
    assets: dict[str, Mapping[str, object]] = {}
    for dag_id, given in _tables(table, "dags", dag_options.KEYS):
        with naming(f'[dags."{dag_id}"]'):
            dags[dag_id] = dag_options.read_dag_options(given)
    for written, given in _tables(table, "assets", asset_options.KEYS):
        with naming(f'[assets."{written}"]'):
            asset_options.with_asset_options(AssetPolicy(), given)
            if assets.setdefault(uri := _normal(written), given) is not given:
                raise InvalidError(f"an earlier section is about {uri!r} too. Join the two.")
    return Sections(dags, assets)


def _normal(uri: str) -> str:
    try:
        return normalise_uri(uri)
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _tables(
    table: Mapping[str, Any], kind: str, keys: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    sections = table.get(kind, {})
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise InvalidError(f'options belong in sections of their own, written [{kind}."<name>"].')
    for name, given in sections.items():
        for key, value in given.items():
            if isinstance(value, dict) and nearest(key, keys) is None:
                raise InvalidError(f'a name with a dot needs quotes: [{kind}."{name}.{key}"].')
        yield name, given


def apply_sections(load: FileLoad, sections: Sections) -> FileLoad:
    """Resolves each DAG's options, Python's and the sections'. A contradiction is a load error."""
    if not (load.options or sections.dags or sections.assets):
        return load
    dags, errors = [], list(load.errors)
    for dag in load.dags:
        try:
            dags.append(_resolved(dag, load.options.get(dag.dag_id, _NONE), sections))
        except InvalidError as error:
            where = ", with its section in headwater.toml" if dag.dag_id in sections.dags else ""
            message = f"DAG {dag.dag_id!r}{where}: {error}"
            errors.append(LoadError(load.file, message, dag.line, dag_id=dag.dag_id))
    unused = []
    for asset in load.unused_assets:
        try:
            unused.append(_with_section(asset, sections))
        except InvalidError as error:
            errors.append(LoadError(load.file, f"The {error}", asset.line))
    load = replace(load, unused_assets=tuple(unused))
    return replace(load, dags=tuple(dags), errors=tuple(errors), options={})


def _resolved(dag: DagDefinition, own: DagOptions, sections: Sections) -> DagDefinition:
    options = dag_options.overlaid(own, sections.dags.get(dag.dag_id, _NONE))
    return replace(
        dag,
        schedule=dag_options.with_dag_options(dag.schedule, options),
        assets=tuple(_with_section(asset, sections) for asset in dag.assets),
    )


def _with_section(asset: AssetDefinition, sections: Sections) -> AssetDefinition:
    """A section still holds after a provider has respelt its URI."""
    for uri in (*asset.spellings, asset.uri):
        if (given := sections.assets.get(uri)) is not None:
            with naming(f"asset {uri!r}, with its section in headwater.toml"):
                asset = replace(asset, policy=asset_options.with_asset_options(asset.policy, given))
    return asset


def assets_behind_aliases(
    sections: Sections, loads: Collection[FileLoad]
) -> tuple[AssetDefinition, ...]:
    """Those that only a section names, if some task has an alias that may stand for them."""
    dags = [dag for load in loads for dag in load.dags]
    outlets = (outlet for dag in dags for task in dag.tasks for outlet in task.outlets)
    if not any(isinstance(outlet, ByAlias) for outlet in outlets) and not any(
        load.errors and "Alias" in load.source for load in loads
    ):
        return ()
    named = [*(a for dag in dags for a in dag.assets), *(a for e in loads for a in e.unused_assets)]
    unnamed = sections.assets.keys() - {
        text for a in named for text in (a.uri, a.name, *a.spellings)
    }
    return tuple(_with_section(AssetDefinition(uri, uri), sections) for uri in sorted(unnamed))


def unknown_sections(sections: Sections, loads: Collection[FileLoad]) -> Iterator[Finding]:
    """A name that is written in a file that does not load may be right, and is let pass."""
    dags = [dag for load in loads for dag in load.dags]
    broken = [load.source for load in loads if load.errors]
    dag_ids = {dag.dag_id: dag.dag_id for dag in dags}
    assets = [*(a for d in dags for a in d.assets), *(a for e in loads for a in e.unused_assets)]
    uris = {uri: uri for asset in assets for uri in (asset.uri, *asset.spellings)}
    uris |= {a.name: a.uri for dag in dags for a in dag.assets if a.name not in uris}
    aliased = {asset.uri for asset in assets_behind_aliases(sections, loads)}
    for kind, named, known in (("dags", sections.dags, dag_ids), ("assets", sections.assets, uris)):
        for name in named:
            if known.get(name) != name and not any(name in source for source in broken):
                guess = nearest(name, known)
                what = "a DAG" if kind == "dags" else "an asset's URI"
                effect = (
                    "holds only if an alias stands for it" if name in aliased else "does nothing"
                )
                yield Finding(
                    "unknown-section",
                    f'[{kind}."{name}"] {effect}: it is not {what} in any DAG file.',
                    f"Did you mean {known[guess]!r}?" if guess else "Correct it or remove it.",
                )
