"""`headwater events`."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import click

from headwater.cli.assets import named_asset, naming_an_asset
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row
from headwater.cli.reruns import replay
from headwater.cli.values import COUNT, DAY, JSON_OBJECT
from headwater.cli.wording import cell, one_line
from headwater.model.events import Delivery, Event


@click.group(cls=Commands)
def events() -> None:
    """See what became of asset events, post one, or send past ones again."""


events.add_command(replay)


def _event_row(event: Event, deliveries: Sequence[Delivery]) -> Row:
    return {
        "id": event.id,
        "uri": event.asset.uri,
        "name": event.asset.name,
        "timestamp": event.timestamp,
        "extra": event.extra,
        "partition_key": event.partition_key,
        "data_date": event.data_date,
        "version": event.version,
        "warnings": event.warnings,
        "source_dag_id": event.source_dag_id,
        "source_task_id": event.source_task_id,
        "source_run_id": event.source_run_id,
        "source_map_index": event.source_map_index,
        "source_aliases": event.aliases,
        "deliveries": [
            {
                "dag_id": each.dag_id,
                "state": each.state,
                "run_id": each.run_id,
                "key": each.route.key if each.route else None,
                "reason": each.reason,
            }
            for each in deliveries
        ],
    }


def _fate(delivery: Delivery) -> str:
    if delivery.run_id:
        return f"{delivery.dag_id}: consumed by {delivery.run_id}"
    because = f", as {delivery.reason}" if delivery.reason else ""
    return f"{delivery.dag_id}: {delivery.state}{because}"


def _readable(event: Event, deliveries: Sequence[Delivery]) -> Row:
    source = ".".join(filter(None, (event.source_dag_id, event.source_task_id)))
    return {
        "id": event.id,
        "time": event.timestamp,
        "asset": event.asset.name,
        "data date": event.data_date,
        "partition": event.partition_key,
        "from": source or "outside",
        "extra": one_line(cell(event.extra), 60),
        "warnings": "\n".join(event.warnings),
        "what became of it": "\n".join(map(_fate, deliveries)) or "no DAG listens",
    }


@events.command("list")
@click.argument("asset", required=False)
@click.option("-d", "--dag-id", help="Only the events sent to this DAG.")
@click.option("--limit", type=COUNT, default=100, help="[default: 100]")
@invoked
def list_events(call: Invocation, asset: str | None, dag_id: str | None, limit: int) -> None:
    """List events, newest first, with their fate for each consumer."""
    from headwater.operations.lookup import require_asset, require_dag
    from headwater.store.listings import deliveries_of, newest_events

    with call.reading() as tx:
        asset_id = None if asset is None else require_asset(tx, asset).id
        consumer = None if dag_id is None else require_dag(tx, dag_id).dag_id
        found = newest_events(tx, limit, asset_id, consumer)
        deliveries = deliveries_of(tx, found)
    shape = _event_row if call.out.for_programs else _readable
    rows = [shape(event, deliveries[event.id]) for event in found]
    call.out.rows(rows, list(rows[0]) if rows else (), empty="No events.")
    if len(rows) == limit:
        call.out.warn(f"These are the newest {limit:,}; --limit shows more.")


@events.command()
@naming_an_asset
@click.option("--extra", type=JSON_OBJECT, help="A JSON object for consumers to read.")
@click.option("--partition-key", help="The partition that was updated.")
@click.option("--data-date", type=DAY, help="The day that the data is for.")
@click.option("--version", help="If it equals the last event's, no consumer is woken.")
@click.option("--idempotency-key", help="A repeat with the same key gives the first event.")
@invoked
def post(
    call: Invocation,
    extra: dict[str, Any] | None,
    partition_key: str | None,
    data_date: date | None,
    version: str | None,
    idempotency_key: str | None,
    **naming: str | None,
) -> None:
    """Say that an asset was updated, given its name or URI."""
    from headwater.operations.events import post_event
    from headwater.store.listings import deliveries_of

    with call.writing() as tx:
        asset, now = call.asset_to_post(tx, named_asset(**naming)), call.now
        event = post_event(
            tx,
            asset,
            extra or {},
            now,
            partition_key,
            data_date=data_date,
            version=version,
            idempotency_key=idempotency_key,
        ).event
        deliveries = deliveries_of(tx, [event])[event.id]
    text = f"Recorded event {event.id} on {asset.name}."
    if event.timestamp != now:
        text = f"Event {event.id} on {asset.name} has this key already, so none was added."
    call.out.result(_event_row(event, deliveries), text)
    for warning in event.warnings:
        call.out.warn(f"Warning: {warning}.")
    for line in [_fate(each) for each in deliveries] or ["No DAG listens to it."]:
        call.out.say(f"  {line}")
