"""A command reaches a running scheduler at once, on each kind of database."""

from datetime import datetime

POLL_SECONDS = 2.5


def test_commands_wake_the_scheduler_rather_than_wait_for_its_poll(stage):
    """One that only polled would take a whole period over each, as each follows a turn."""
    for count in range(1, 6):
        stage.command("events", "post", "test://commanded_3/a", "--extra", '{"label": "a"}')
        stage.wait_for_runs("commanded_3", *["success"] * (2 * count - 1))
        stage.trigger("commanded_3")
        stage.wait_for_runs("commanded_3", *["success"] * (2 * count))
    runs = stage.command("dags", "list-runs", "commanded_3")
    for kind in ("asset_triggered", "manual"):
        delays = sorted(
            datetime.fromisoformat(run["start_date"]) - datetime.fromisoformat(run["run_after"])
            for run in runs
            if run["run_type"] == kind
        )
        assert delays[2].total_seconds() < POLL_SECONDS / 4
