"""Run the workloads on each system, and hold the figures to their targets."""

import argparse
import os
import pkgutil
import signal
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from bench import airflow_installs, report, workloads
from bench.project import WorkloadError
from bench.results import Results
from bench.session import Session
from bench.systems import Systems
from bench.trial import AIRFLOWS, EVERY_SYSTEM, HEADWATERS
from tools.compat.releases import RELEASES

NAMES = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="`python -m bench.report FILE...` merges the results of several runs.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(NAMES)} (default: all)")
    add("--airflow", action="store_true", help="also run on each Airflow, default and tuned")
    about = f"only there; may be repeated. One of {', '.join(EVERY_SYSTEM)}"
    add("--on", action="append", choices=EVERY_SYSTEM, metavar="SYSTEM", help=about)
    add("--scale", type=float, default=1.0, help="multiplies each workload's size")
    add("--repeat", type=float, default=1.0, help="multiplies the number of rounds")
    about = "for the stores; on a real disk, as a sync costs nothing in memory (default: build)"
    add("--folder", type=Path, default=Path("build"), help=about)
    add("--json", type=Path, help="for the results (default: bench-TIME.json in the folder)")
    for release in RELEASES:
        about = f"holds Airflow {release.version} and PostgreSQL drivers (default: make one)"
        add(f"--{release.flag}", type=Path, metavar="VENV", help=about)
    about = "where those are made (default: %(default)s)"
    add("--cache", type=Path, default=airflow_installs.CACHE, help=about)
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(NAMES)}")
    arguments.json = arguments.json or arguments.folder / f"bench-{datetime.now():%F-%H%M%S}.json"
    chosen = [*(arguments.on or HEADWATERS), *(AIRFLOWS if arguments.airflow else ())]
    arguments.on = list(dict.fromkeys(chosen))
    return arguments


def find_venvs(arguments: argparse.Namespace) -> dict[str, Path]:
    """Before anything is measured, so that a wrong one is known at once."""
    return {
        release.version: airflow_installs.find_venv(
            release, getattr(arguments, release.flag), arguments.cache
        )
        for release in RELEASES
        if any(release.version in system for system in arguments.on)
    }


def measure(arguments: argparse.Namespace, venvs: dict[str, Path]) -> Results:
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder.resolve()) as folder,
        closing(Systems(Path(folder), venvs)) as systems,
    ):
        session = Session(
            systems, Path(folder), arguments.json, scale=arguments.scale, repeat=arguments.repeat
        )
        print(f"{session.results.machines[0]}\nLoad average: {os.getloadavg()[0]:.2f}")
        print(f"Each figure is saved in {arguments.json} as it comes.")
        for system in arguments.on:
            session.run(system, arguments.names or NAMES)
    return session.results


def main() -> None:
    arguments = parse_arguments()
    # So that what was started is stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for folder in (arguments.folder, arguments.json.parent):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        results = measure(arguments, find_venvs(arguments))
    except WorkloadError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(f"Stopped. The figures so far are in {arguments.json}.")
    report.show(results, arguments.json.with_suffix(".svg"))
    sys.exit(1 if results.failures else 0)


if __name__ == "__main__":
    main()
