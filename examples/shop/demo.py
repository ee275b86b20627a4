"""Play the example through a real `headwater up`, in a temporary folder, and show what it made."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
import textwrap
import threading
from datetime import date, timedelta
from pathlib import Path

DAGS = Path(__file__).resolve().with_name("dags")
HEADWATER = [sys.executable, "-m", "headwater"]
PATIENCE_SECONDS = 120


class Demo:
    def __init__(self, folder):
        self.data = folder / "data"
        theirs = ("HEADWATER_", "AIRFLOW")  # A user's own store and settings stay out of it.
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(theirs)} | {
            "HEADWATER_HOME": str(folder / "home"),
            "HEADWATER_ADMIN_PASSWORD": secrets.token_hex(16),
            "SHOP_DATA": str(self.data),
        }
        self._up = subprocess.Popen(
            [*HEADWATER, "up", DAGS, "--unpause", "--port", "0"],
            env=self._env,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._watchdog = threading.Timer(PATIENCE_SECONDS, self._up.kill)
        self._watchdog.start()

    def follow(self, *runs):
        """Pass on the scheduler's lines until each of these runs has succeeded."""
        awaited = set(runs)
        for line in self._up.stdout:
            print(f"  {line}", end="", flush=True)
            if re.match(r"\S+ (failed|error) ", line):
                sys.exit("The demo stopped at the failure above.")
            awaited = {run for run in awaited if not re.match(rf"\S+ success +{run}", line)}
            if not awaited:
                return
        sys.exit(f"The scheduler ended before these had run: {', '.join(sorted(awaited))}")

    def command(self, *arguments):
        print(f"$ headwater {shlex.join(arguments)}", flush=True)
        done = subprocess.run(
            [*HEADWATER, *arguments], env=self._env, stdout=subprocess.PIPE, text=True, check=True
        )
        print(textwrap.indent(done.stdout, "  "), end="", flush=True)

    def close(self):
        self._up.terminate()
        self._up.communicate()
        self._watchdog.cancel()


def heading(text):
    print(f"\n== {text}", flush=True)


def play(demo):
    heading("Two daily producers run, and each wakes the DAG that needs its data")
    demo.follow("shop", "fetch_events", "finance_report", "event_stats")

    heading("The mail still waits for ad costs, which a job outside posts")
    day = max(demo.data.glob("reports/*.txt")).stem
    demo.command("why", "morning_mail")

    heading("Costs for another day start nothing. Those for the right day do")
    for data_date, cents in ((date.fromisoformat(day) - timedelta(days=1), 99900), (day, 61250)):
        details = ("--data-date", str(data_date), "--extra", json.dumps({"cents": cents}))
        demo.command("events", "post", "shop://ads/costs", *details)
    demo.follow(r"morning_mail \(asset_triggered")

    heading("A second fetch finds nothing new, so it skips and wakes nobody")
    demo.command("tasks", "clear", "fetch_events", "--yes")
    demo.follow("fetch_events")
    demo.command("why", "event_stats")

    heading("What they made")
    for name in (f"reports/{day}.txt", f"outbox/{day}.eml", f"stats/{day}.txt"):
        lines = (demo.data / name).read_text().splitlines()
        shown = (line for line in lines if line and not line.startswith(("Content-", "MIME-")))
        print(name, *shown, sep="\n  ")


def main():
    with tempfile.TemporaryDirectory(prefix="headwater-demo-") as folder:
        demo = Demo(Path(folder))
        try:
            play(demo)
        finally:
            demo.close()
    program, dags = (near(path) for path in (Path(sys.executable).with_name("headwater"), DAGS))
    print(f"\nTo keep it running:  {shlex.join([program, 'up', dags, '--unpause'])}")


def near(path):
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


if __name__ == "__main__":
    main()
