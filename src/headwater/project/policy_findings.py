"""What keeps assets' policies from working as written, with the settings and packages at hand."""

import importlib.util
import os
from collections.abc import Collection, Iterator

from headwater.model.assets import AssetDefinition
from headwater.model.findings import Finding
from headwater.model.loading import FileLoad
from headwater.model.settings import Settings
from headwater.rules.alerts import label_of, references_in
from headwater.rules.policies import declared_in, disagreements


def policy_findings(settings: Settings, loads: Collection[FileLoad]) -> list[Finding]:
    ordered = sorted(loads, key=lambda load: load.file)
    declared = [(load, asset) for load in ordered for asset in declared_in(load)]
    watched = {asset.uri for _, asset in declared if asset.policy.freshness is not None}
    own = {asset.uri for _, asset in declared if asset.policy.alerts is not None}
    found: dict[tuple[str, str], Finding] = {}
    for load, asset in declared:
        default = settings.alerts if asset.uri in watched - own else ()
        for code, message, fix in _problems(load, asset, default, asset.uri in watched):
            found.setdefault((code, message), Finding(code, message, fix, load.file, asset.line))
    return [*disagreements(ordered), *found.values()]


def _problems(
    load: FileLoad, asset: AssetDefinition, default: tuple[str, ...], watched: bool
) -> Iterator[tuple[str, str, str]]:
    policy = asset.policy
    urls = policy.alerts or default
    if not watched and (policy.alerts or policy.on_alert):
        message = f"Asset {asset.uri!r} says where alerts go, but has no freshness to alert on."
        yield "alerts-without-freshness", message, 'Give it one, such as freshness="12h".'
    if urls and importlib.util.find_spec("apprise") is None:
        message = "Alerts cannot be sent to URLs, as the apprise package is not installed."
        yield "alerts-need-apprise", message, "Install Headwater's `alerts` extra."
    for url in urls:
        for name in (name for name in references_in(url) if not os.environ.get(name)):
            message = f"An alert URL refers to the environment variable {name}, which is not set."
            yield "alert-variable-unset", message, "Set it for `headwater up`."
        if url in load.source and not references_in(url):
            message = (
                f"The alert URL {label_of(url)} is written in a DAG file, whose text is stored "
                "and shown as it is."
            )
            yield "alert-url-in-file", message, 'Refer to the environment, as in alerts="$URL".'
