"""Task bodies that write what they were given to the folder OUT, and wait there when told to."""

import json
import os
import time
from pathlib import Path

EVENT_FIELDS = (
    "extra",
    "timestamp",
    "source_dag_id",
    "source_task_id",
    "source_run_id",
    "source_map_index",
)
DATES = ("logical_date", "ds", "data_interval_start", "data_interval_end")


def note(context, **facts):
    ti = context["ti"]
    facts |= {"task_id": ti.task_id, "run_id": context["run_id"], "try": ti.try_number}
    line = json.dumps(facts | {"pid": os.getpid()}, default=_as_text)
    with Path(os.environ["OUT"], f"{ti.dag_id}.jsonl").open("a") as notes:
        notes.write(line + "\n")


def _as_text(value):
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def wait_while_held(context):
    while Path(os.environ["OUT"], f"{context['ti'].dag_id}.hold").exists():
        time.sleep(0.02)


def events_in(context):
    name = "triggering_asset_events"
    by_asset = context[name if name in context else "triggering_dataset_events"]
    return [event for events in by_asset.values() for event in events]


def consume(**context):
    """Notes the run's events and dates. It fails if one of the events is labelled so."""
    events = sorted(events_in(context), key=lambda event: event.timestamp)
    note(
        context,
        events=[{name: getattr(event, name) for name in EVENT_FIELDS} for event in events],
        dates={name: context[name] for name in DATES if name in context},
        run_after=getattr(context["dag_run"], "run_after", None),
    )
    wait_while_held(context)
    if any(event.extra.get("label") == "fail" for event in events):
        raise RuntimeError("told to fail")
