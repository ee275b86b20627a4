"""What every task of the trial does: write down, outside the store, what it was given."""

import json
import os
import subprocess
import time
from datetime import timedelta

PERSISTENT = {"retries": 200, "retry_delay": timedelta(milliseconds=200)}


def testify(context, seconds=0.0, daemon=False):
    """Gives the keys of the run's events."""
    instance = context["ti"]
    events = [each for some in context["triggering_asset_events"].values() for each in some]
    line = {
        "dag": instance.dag_id,
        "run": instance.run_id,
        "task": instance.task_id,
        "try_number": instance.try_number,
        "events": [(each.extra["key"], each.id, each.extra.get("made_by_try")) for each in events],
    }
    _write(line | {"done": False})
    if daemon:
        subprocess.run("sleep 86400 &", shell=True, start_new_session=True, check=True)
    time.sleep(seconds * float(os.environ["WITNESS_SLOWNESS"]))
    _write(line | {"done": True})
    return [key for key, _, _ in line["events"]]


def _write(line):
    """One call, which a kill cannot tear and other tasks cannot interleave."""
    descriptor = os.open(os.environ["WITNESS_FILE"], os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, json.dumps(line).encode() + b"\n")
    finally:
        os.close(descriptor)
