"""`headwater assets`, also spelled `datasets`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from headwater.cli.control import start_run
from headwater.cli.invocation import Commands, Handler, Invocation, invoked
from headwater.cli.output import Row
from headwater.cli.values import either
from headwater.model.errors import NotFoundError
from headwater.model.queries import TriggerRun
from headwater.rules.suggestions import did_you_mean

if TYPE_CHECKING:
    from headwater.model.freshness import FreshnessChange
    from headwater.operations.assets import AssetSummary
    from headwater.operations.freshness import AssetHealth


@click.group(cls=Commands)
def assets() -> None:
    """See assets, with the DAGs that make and await them."""


def naming_an_asset(handler: Handler) -> Handler:
    handler = click.option("--uri", help="The same as the argument.")(handler)
    handler = click.option("--name", help="The same as the argument.")(handler)
    return click.argument("asset", required=False)(handler)


def named_asset(asset: str | None, name: str | None, uri: str | None) -> str:
    if (given := either(asset, uri or name, "the asset")) is None:
        raise click.UsageError("Give the asset's name or URI.")
    return given


def _asset_row(summary: AssetSummary) -> Row:
    def linked(role: str) -> list[str]:
        links = (link for link in summary.links if link.role == role)
        return sorted({".".join(filter(None, (link.dag_id, link.task_id))) for link in links})

    asset, freshness = summary.asset, summary.freshness
    return {
        "id": asset.id,
        "name": asset.name,
        "uri": asset.uri,
        "group": asset.group,
        "extra": asset.extra,
        "aliases": summary.aliases,
        "producers": linked("outlet"),
        "consumers": linked("schedule"),
        "readers": linked("inlet"),
        "last_event": summary.last_event_at,
        "freshness": freshness and freshness.state,
        "due": freshness and freshness.due_at,
    }


def _policy_row(health: AssetHealth) -> Row:
    from headwater.rules.checks import describe_checks
    from headwater.rules.freshness import describe_rule

    policy = health.policy
    return {
        "freshness_rule": policy.freshness and describe_rule(policy.freshness),
        "checks": list(describe_checks(policy)),
        "alerts_to": [*(policy.alerts or ()), *(f"{each.name}()" for each in policy.on_alert)],
        "external": policy.external,
    }


def _change_row(change: FreshnessChange) -> Row:
    return {"at": change.at, "state": change.state, "due": change.due_at, "held_up": change.held_up}


def _alias_rows(call: Invocation) -> list[Row]:
    from headwater.operations.assets import list_aliases

    with call.reading() as tx:
        aliases = list_aliases(tx)
    return [{"name": name, "assets": [a.uri for a in members]} for name, members in aliases.items()]


@assets.command("list")
@click.option("--alias", is_flag=True, help="List aliases instead.")
@invoked
def list_assets(call: Invocation, alias: bool) -> None:
    """List the assets."""
    from headwater.operations.assets import summarise_assets

    if alias:
        call.out.rows(_alias_rows(call), ("name", "assets"), empty="No aliases.")
        return
    with call.reading() as tx:
        rows = [_asset_row(each) for each in summarise_assets(tx)]
    if not call.out.for_programs:
        rows = [row | {"name": None} if row["name"] == row["uri"] else row for row in rows]
    columns = ("uri", "name", "producers", "consumers", "last_event", "freshness", "due")
    call.out.rows(rows, columns, empty="No assets.")


@assets.command()
@naming_an_asset
@click.option("--alias", is_flag=True, help="The name is an alias's.")
@invoked
def details(call: Invocation, alias: bool, **naming: str | None) -> None:
    """Show one asset, given its name or URI."""
    from headwater.operations.assets import summarise_assets
    from headwater.operations.freshness import asset_health
    from headwater.operations.lookup import require_asset

    name = named_asset(**naming)
    if alias:
        by_name = {row["name"]: row for row in _alias_rows(call)}
        if name not in by_name:
            raise NotFoundError(f"Alias {name!r} is not known.{did_you_mean(name, by_name)}")
        call.out.fields(by_name[name])
        return
    with call.reading() as tx:
        asset = require_asset(tx, name)
        summary = next(each for each in summarise_assets(tx) if each.asset.id == asset.id)
        health = asset_health(tx, asset)
    row = _asset_row(summary) | _policy_row(health)
    history = [_change_row(change) for change in health.history]
    call.out.fields(row | {"freshness_history": history} if call.out.for_programs else row)
    if history:
        call.out.say()
        call.out.table(history, list(history[0]))


@assets.command()
@naming_an_asset
@invoked
def materialize(call: Invocation, **naming: str | None) -> None:
    """Start the DAG that makes an asset."""
    from headwater.operations.assets import only_producer
    from headwater.operations.lookup import require_asset

    with call.reading() as tx:
        dag_id = only_producer(tx, require_asset(tx, named_asset(**naming)))
    start_run(call, TriggerRun(dag_id))
