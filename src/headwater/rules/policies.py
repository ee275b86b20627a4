"""One policy for an asset out of all that its files declare, and where they disagree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec.structs import asdict, replace

from headwater.model.assets import AssetDefinition
from headwater.model.definitions import DagDefinition
from headwater.model.findings import Finding
from headwater.model.loading import FileLoad
from headwater.model.options import AssetFunction, AssetPolicy
from headwater.rules.freshness import describe_rule

NO_POLICY = AssetPolicy()
_FUNCTIONS = ("checks", "on_alert")


def merged(policies: Sequence[AssetPolicy]) -> AssetPolicy:
    """All bounds, checks and destinations hold. Of any other option, the first that is given."""
    given: dict[str, object] = {}
    for policy in reversed(policies):
        given |= {k: v for k, v in asdict(policy).items() if v != getattr(NO_POLICY, k)}
    urls = [policy.alerts for policy in policies if policy.alerts is not None]
    return replace(
        replace(NO_POLICY, **given),
        bounds=tuple(dict.fromkeys(bound for policy in policies for bound in policy.bounds)),
        checks=_distinct(check for policy in policies for check in policy.checks),
        on_alert=_distinct(callback for policy in policies for callback in policy.on_alert),
        alerts=tuple(dict.fromkeys(chain(*urls))) if urls else None,
    )


def _distinct(functions: Iterable[AssetFunction]) -> tuple[AssetFunction, ...]:
    """A module that many DAG files import declares its functions once."""
    files: dict[AssetFunction, set[str]] = defaultdict(set)
    for function in functions:
        files[replace(function, files=())].update(function.files)
    return tuple(replace(function, files=tuple(sorted(each))) for function, each in files.items())


def declared_in(load: FileLoad) -> Iterator[AssetDefinition]:
    """The file's assets that have a policy, whether or not one of its DAGs uses them."""
    assets = chain(*(definition.assets for definition in load.dags), load.unused_assets)
    return (asset for asset in assets if asset.policy != NO_POLICY)


def policies_in(load: FileLoad) -> dict[str, AssetPolicy]:
    """By URI."""
    found: dict[str, list[AssetPolicy]] = defaultdict(list)
    for asset in declared_in(load):
        located = {
            name: tuple(replace(each, files=(load.file,)) for each in getattr(asset.policy, name))
            for name in _FUNCTIONS
        }
        found[asset.uri].append(replace(asset.policy, **located))
    return {uri: merged(policies) for uri, policies in found.items()}


def without_urls(definition: DagDefinition) -> DagDefinition:
    """Definitions are stored in the clear, so they must not hold alert URLs."""
    assets = (replace(each, policy=replace(each.policy, alerts=None)) for each in definition.assets)
    return replace(definition, assets=tuple(assets))


def disagreements(loads: Iterable[FileLoad]) -> list[Finding]:
    seen: dict[tuple[str, str], dict[str, tuple[str, int | None]]] = defaultdict(dict)
    for load in sorted(loads, key=lambda each: each.file):
        for asset in declared_in(load):
            for option, value in _stated(asset.policy):
                seen[asset.uri, option].setdefault(value, (load.file, asset.line))
    return [_conflict(*subject, values) for subject, values in seen.items() if len(values) > 1]


def _stated(policy: AssetPolicy) -> Iterator[tuple[str, str]]:
    if policy.freshness is not None:
        yield "freshness", describe_rule(policy.freshness)
    for bound in policy.bounds:
        for side, limit in (("min", bound.minimum), ("max", bound.maximum)):
            if limit is not None:
                yield f"{'' if bound.blocking else 'warn_'}{side} of {bound.key}", f"{limit:.15g}"


def _conflict(uri: str, option: str, values: dict[str, tuple[str, int | None]]) -> Finding:
    places = " and ".join(f"{value} (in {file})" for value, (file, _) in values.items())
    outcome = "The first holds." if option == "freshness" else "The strictest holds."
    return Finding(
        "policy-conflict",
        f"Asset {uri!r} is declared with the {option} {places}. {outcome}",
        "Give the option in one place. Other files need only the URI.",
        *list(values.values())[-1],
    )
